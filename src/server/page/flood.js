// The top of the page: whether there is a flood, and each way in.

import {make, newCell, setChildren, setLines, setText} from './dom.js';
import {rate} from './text.js';
import {of, sum} from './timeline.js';
import {errorsIn} from './troubles.js';
import {WAYS, describeFloods, leakedShare, loadOf, someOf} from './ways.js';

const section = document.querySelector('#flood');
const headings = section.querySelectorAll('th + th');

// Requests that all pass, without keysieve knowing which are misses: the series that counts them, and a label.
const UNJUDGED = {
  unrouted: ['unguarded', 'the gate, on no route'],
  excepted: ['gates', 'the gate, by an exception'],
  uncovered: ['unguarded', 'the query guard, with no guard'],
};

function rowsOf(timeline) {
  const rows = new Map(Object.keys(WAYS).map(way => [way, {label: WAYS[way].name, ...loadOf(timeline, way)}]));
  for (const [name, [series, label]] of Object.entries(UNJUDGED)) {
    const {counts, perSecond} = timeline.recent(of(series));
    const asked = perSecond(counts[name]);
    if (asked > 0) rows.set(name, {label, asked, stopped: 0, leaked: asked});
  }
  return rows;
}

// Clients of the query guard ask only in a flood.
function blindSpots(guards, rows, timeline) {
  const {counts, perSecond} = timeline.recent(of('guards'));
  const errors = perSecond(errorsIn(counts));
  const untrusted = Object.keys(guards).filter(name => guards[name].state !== 'trusted' && loadOf(timeline, 'queries', name).asked > 0);
  return [
    rows.has('uncovered') && {level: 'note', text: 'Flood: the query guard has met statements that no guard covers. All reach the database.'},
    untrusted.length > 0 && {level: 'bad', text: `Flood: the query guard cannot use ${someOf(untrusted)}, for lack of trust. All statements reach the database.`},
    errors > 0 && {level: 'bad', text: `${rate(errors)} keys a second get 503. keysieve cannot tell whether they are misses.`},
  ].filter(Boolean);
}

function verdictsOn(floods, guards, rows, timeline) {
  const byWay = Object.keys(WAYS).map(way => floods.filter(flood => flood.way === way)).filter(some => some.length > 0);
  const lines = byWay.map(some => ({level: leakedShare(some) > .5 ? 'bad' : 'note', text: `Flood: ${describeFloods(some)}`}));
  lines.push(...blindSpots(guards, rows, timeline));
  if (lines.length > 0) return lines;
  const others = sum([...rows].filter(([name]) => name in UNJUDGED).map(([, {asked}]) => asked));
  if (others === 0) return [{level: 'good', text: 'No flood.'}];
  return [{text: `No flood on the guards' routes. ${rate(others)} other requests a second all reach the application.`}];
}

// `guards` is null while the daemon does not answer.
export function showFloods(floods, guards, timeline) {
  const rows = rowsOf(timeline);
  setLines(section.querySelector('ul'), guards ? verdictsOn(floods, guards, rows, timeline) : [{text: 'No figures.'}]);
  setChildren(section.querySelector('tbody'), rows, () => make('tr', make('td'), ...[...headings].map(newCell)), (row, load) => {
    [load.label, ...['asked', 'misses', 'stopped', 'leaked'].map(field => rate(load[field]))].forEach((text, i) => setText(row.cells[i], text));
  });
}
