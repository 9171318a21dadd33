// One guard's card: a line that can be opened.

import {addChart, drawChart} from './chart.js';
import {copy, fromTemplate, make, setChildren, setLines, setText} from './dom.js';
import {showGate} from './gate.js';
import {addLookup, fitLookup} from './lookup.js';
import {count, moment, percent, rate, visible} from './text.js';
import {FATES, keptOff, of, ofGuard, sum} from './timeline.js';
import {levelOf} from './troubles.js';

const MEANINGS = {
  trusted: 'Trusted: keysieve knows every key that exists, so it denies the others without reading the table.',
  untrusted: 'Untrusted: the filter may lack new rows. Checks say "maybe", and lookups read the database.',
  loading: 'Loading: until the filter is built, checks say "maybe", and lookups read the database.',
};

function fieldCell(name) {
  const cell = make('td');
  cell.dataset.field = name;
  return cell;
}

export function newCard(name) {
  const card = fromTemplate('guard').firstElementChild;
  card.querySelector('h2').textContent = name;
  addChart(card.querySelector('figure'));
  for (const [fate, [label, meaning]] of Object.entries(FATES)) {
    const title = Object.assign(make('td', label, make('small', meaning)), {className: `swatch ${fate}`});
    card.querySelector('.fates tbody').append(make('tr', title, fieldCell(`now-${fate}`), fieldCell(`by-${fate}`)));
  }
  addLookup(card.querySelector('form'), card.querySelector('output'), name);
  return card;
}

function shardsOf({shards}) {
  if (!shards) return '';
  const places = Object.entries(shards.by_database).map(([name, tables]) => `${count(tables)} in ${name}`).join(', ');
  return `Shards: ${places}.${shards.untrusted > 0 ? ` Not trusted: ${count(shards.untrusted)}.` : ''}`;
}

function buildOf({rebuild, generation}) {
  if (rebuild.waiting) return 'waiting for another scan';
  return rebuild.running ? `${count(rebuild.scanned)} keys so far` : `${count(generation)} finished`;
}

function fieldsOf(guard, troubles, {counts, perSecond}) {
  const {audit, filter, settings} = guard;
  const asked = sum(Object.values(counts));
  const fields = {
    state: guard.state,
    flags: troubles.map(({name}) => name).join(' · '),
    now: asked > 0 ? `${rate(perSecond(asked))} keys a second, ${percent(keptOff(counts))} kept off` : 'no traffic',
    meaning: guard.state === 'trusted' && troubles.length > 0 ? '' : MEANINGS[guard.state],
    shards: shardsOf(guard),
    since: `Total since ${moment(guard.started_at)}`,
    filter: filter ? `${count(guard.keys)} keys, ${count(Math.ceil(guard.filter_bytes / 1000))} kB` : 'none',
    fill: filter === 'exact' ? 'an exact set' : percent(filter ? guard.fill : NaN),
    predicted: percent(filter ? guard.predicted_false_positive_rate : NaN, 2),
    observed: percent(guard.observed_false_positive_rate, 2),
    rebuild: buildOf(guard),
    queries: `${count(guard.queries.absent)} absent of ${count(sum(Object.values(guard.queries)))}`,
    audit: settings.has_audit ? `${count(audit.misses)} missed of ${count(audit.checked)}` : 'off',
  };
  for (const fate of Object.keys(FATES)) {
    fields[`now-${fate}`] = rate(perSecond(counts[fate]));
    fields[`by-${fate}`] = count(guard.totals[fate]);
  }
  return fields;
}

function newAbsentKey(key) {
  const button = make('button', 'Copy');
  button.addEventListener('click', () => copy(key));
  return make('li', make('code', visible(key)), make('span'), button);
}

export function showCard(card, name, guard, troubles, timeline) {
  const fields = fieldsOf(guard, troubles, timeline.recent(ofGuard(name)));
  for (const element of card.querySelectorAll('[data-field]')) setText(element, fields[element.dataset.field]);
  card.dataset.level = levelOf(troubles);
  if (!card.open) return;

  const {rebuild, shards} = guard;
  drawChart(card.querySelector('figure'), timeline, ofGuard(name));
  setLines(card.querySelector('.troubles'), troubles.map(each => ({level: each.level, text: `${each.name}: ${each.detail}`})));
  setLines(card.querySelector('.attention'), (shards ? shards.attention : []).map(
    ({database, table, reason}) => ({text: `${table ? `${table} in` : 'All of'} ${database}: ${reason}`})));
  Object.assign(card.querySelector('progress'), {hidden: !rebuild.running, value: rebuild.scanned / (rebuild.expected || 1)});
  card.querySelector('.absent').dataset.empty = guard.settings.audit_rate > 0 ? 'None asked for twice' : 'Not counted, as audit_rate = 0';
  setChildren(card.querySelector('.absent'), new Map(guard.most_requested_absent.map(({key, requests}) => [key, requests])),
    newAbsentKey, (item, requests) => setText(item.querySelector('span'), count(requests)));
  showGate(card.querySelector('.gate'), guard.gate, timeline.recent(of('gates', name)));
  fitLookup(card.querySelector('form'), guard.settings);
}
