// All guards together, and what each database gets.

import {addChart, drawChart} from './chart.js';
import {make, newCell, setChildren, setText} from './dom.js';
import {clock, duration, percent, rate, visible} from './text.js';
import {FATES, keptOff, of, sum} from './timeline.js';

const overview = document.querySelector('#overview');
addChart(overview.querySelector('figure'));
for (const [fate, [label, meaning]] of Object.entries(FATES)) {
  overview.querySelector('.legend').append(Object.assign(make('li', label), {className: `swatch ${fate}`, title: meaning}));
}

export function showOverview(timeline) {
  const {counts, perSecond} = timeline.recent(of('guards'));
  const figures = {'kept-off': percent(keptOff(counts)), 'asked': rate(perSecond(sum(Object.values(counts))))};
  for (const tile of overview.querySelectorAll('[data-now]')) {
    const name = tile.dataset.now;
    setText(tile, figures[name] || rate(perSecond(counts[name])));
    tile.dataset.level = ['shed', 'failed'].includes(name) && counts[name] ? 'bad' : '';
  }
  drawChart(overview.querySelector('figure'), timeline, of('guards'));
}

const headings = document.querySelectorAll('#databases th + th');

export function showDatabases(databases, timeline) {
  const newRow = name => make('tr', make('td', name, make('small')), ...[...headings].map(newCell));
  setChildren(document.querySelector('#databases tbody'), new Map(Object.entries(databases)), newRow, (row, database, name) => {
    const {counts, perSecond} = timeline.recent(of('databases', name));
    setText(row.querySelector('small'), database.problem || '');
    [
      ...['keys', 'statements', 'failures', 'scanned'].map(field => rate(perSecond(counts[field]))),
      database.problem && database.fences > 0 ? 'failing' : rate(perSecond(counts.fences)),
      duration(database.problem ? NaN : counts.fence_microseconds / counts.fences / 1e6),
      duration(database.fences > 0 ? database.lag_seconds : NaN),
    ].forEach((text, i) => setText(row.cells[i + 1], text));
  });
}

export function showUncovered(statements) {
  const section = document.querySelector('#uncovered');
  section.hidden = statements.length === 0;
  setChildren(section.querySelector('ol'), new Map(statements.map(each => [each.statement + each.reason, each])),
    () => make('li', make('code'), make('small')), (item, {statement, reason, last_asked: at}) => {
      setText(item.querySelector('code'), visible(statement));
      setText(item.querySelector('small'), `${visible(reason)}. Last asked at ${clock(at)}.`);
    });
}
