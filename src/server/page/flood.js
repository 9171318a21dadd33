// The top of the page: whether there is a flood, and each way in.

import {make, newCell, setChildren, setLines, setText} from './dom.js';
import {rate} from './text.js';
import {of} from './timeline.js';
import {WAYS, describeFloods, loadOf} from './ways.js';

const section = document.querySelector('#flood');
const headings = section.querySelectorAll('th + th');

function rowsOf(timeline) {
  const {counts, perSecond} = timeline.recent(of('unguarded'));
  const [unrouted, uncovered] = [counts.unrouted, counts.uncovered].map(number => perSecond(number));
  const rows = Object.keys(WAYS).map(way => [way, {label: WAYS[way].name, ...loadOf(timeline, way)}]);
  if (unrouted > 0) rows.push(['unrouted', {label: 'the gate, on no route', asked: unrouted, stopped: 0}]);
  if (uncovered > 0) rows.push(['uncovered', {label: 'the query guard, with no guard', asked: uncovered, stopped: 0}]);
  return new Map(rows);
}

function verdictsOn(floods, rows) {
  const byWay = Object.keys(WAYS).map(way => floods.filter(flood => flood.way === way)).filter(some => some.length > 0);
  const lines = byWay.map(some => ({level: 'note', text: `Flood: ${describeFloods(some)}`}));
  if (rows.has('uncovered')) lines.push({level: 'note', text: 'Flood: the query guard has met statements that no guard covers. All reach the database.'});
  if (lines.length > 0) return lines;
  if (!rows.has('unrouted')) return [{level: 'good', text: 'No flood.'}];
  return [{text: `No flood on the guards' routes. ${rate(rows.get('unrouted').asked)} requests a second match no route, and all reach the application.`}];
}

export function showFloods(floods, timeline) {
  const rows = rowsOf(timeline);
  setLines(section.querySelector('ul'), verdictsOn(floods, rows));
  setChildren(section.querySelector('tbody'), rows, () => make('tr', make('td'), ...[...headings].map(newCell)), (row, load) => {
    [load.label, ...['asked', 'misses', 'stopped', 'leaked'].map(field => rate(load[field]))].forEach((text, i) => setText(row.cells[i], text));
  });
}
