// The misses that come through each way in, and what becomes of them.

import {percent, rate} from './text.js';
import {of, sum} from './timeline.js';

const total = (counts, ...fields) => sum(fields.map(field => counts[field] || 0));

// `count` gives what was asked, and of the misses those that were stopped and those that got through.
// More misses a second than `calm` are a flood.
export const WAYS = {
  gates: {
    name: 'the gate',
    behind: 'the application',
    count: counts => [sum(Object.values(counts)), total(counts, 'denied', 'refused'),
      total(counts, 'allowed', 'unsure', 'shadowed', 'other-method', 'no-key')],
    calm: ({gate}) => Math.max(gate ? gate.miss_allowance : 0, 10),
  },
  queries: {
    name: 'the query guard',
    behind: 'the database',
    count: counts => [sum(Object.values(counts)), total(counts, 'absent'), total(counts, 'shadowed')],
    calm: () => 10,
  },
  direct: {
    name: 'checks and lookups',
    behind: 'the application or the database',
    count: counts => ['keys', 'stopped', 'leaked'].map(field => total(counts, field)),
    calm: () => 100,
  },
};

// A second, lately, for one guard or for all.
export function loadOf(timeline, way, guard) {
  const {counts, perSecond} = timeline.recent(of(way, guard));
  const [asked, stopped, leaked] = WAYS[way].count(counts).map(number => perSecond(number));
  // The gate keeps no clients for these.
  const unnamed = perSecond(total(counts, 'other-method', 'no-key'));
  return {asked, stopped, leaked, unnamed, misses: stopped + leaked};
}

// A guard's floods, by way.
export function floodsOf(timeline, name, guard) {
  const loads = Object.keys(WAYS).map(way => ({way, ...loadOf(timeline, way, name)}));
  const isFlood = ({way, misses}) => misses > WAYS[way].calm(guard) || (way === 'gates' && misses > 0 && guard.gate && guard.gate.flood);
  return loads.filter(isFlood).map(load => ({...load, name, clients: load.way === 'gates' && guard.gate ? guard.gate.clients : []}));
}

export function someOf(names) {
  return `${names.slice(0, 2).join(', ')}${names.length > 2 ? ` and ${names.length - 2} more` : ''}`;
}

const addedUp = (floods, field) => sum(floods.map(flood => flood[field]));

export const leakedShare = floods => addedUp(floods, 'leaked') / addedUp(floods, 'misses');

function originOf(floods) {
  if (floods[0].way !== 'gates') return '';
  if (addedUp(floods, 'unnamed') > .75 * addedUp(floods, 'misses')) return ', most by POST or without a key';
  const clients = floods.flatMap(flood => flood.clients).sort((a, b) => b.misses - a.misses).map(({client}) => client);
  return `, from ${clients.length > 0 ? someOf([...new Set(clients)]) : 'no client in particular'}`;
}

// In words, for floods that came through one way.
export function describeFloods(floods) {
  const {name, behind} = WAYS[floods[0].way];
  const guards = [...floods].sort((a, b) => b.misses - a.misses).map(flood => flood.name);
  return `${rate(addedUp(floods, 'misses'))} misses a second for ${someOf(guards)} arrive at ${name}${originOf(floods)}. ` +
    `${percent(leakedShare(floods))} of them reach ${behind}.`;
}
