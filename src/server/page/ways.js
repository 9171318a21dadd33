// The misses that come through each way in, and what becomes of them.

import {percent, rate} from './text.js';
import {of, sum} from './timeline.js';

const total = (counts, ...fields) => sum(fields.map(field => counts[field] || 0));

// `count` gives what was asked, and of the misses those that were stopped and those that got through.
// It gets the way's counts and the fates of the keys. More misses a second than `calm` are a flood.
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
    count: (counts, {malformed = 0}) => [total(counts, 'keys') + malformed, total(counts, 'stopped') + malformed, total(counts, 'leaked')],
    calm: () => 100,
  },
};

// A second, lately, for one guard or for all.
export function loadOf(timeline, way, guard) {
  const {counts, perSecond} = timeline.recent(of(way, guard));
  const [asked, stopped, leaked] = WAYS[way].count(counts, timeline.recent(of('guards', guard)).counts).map(number => perSecond(number));
  return {asked, stopped, leaked, misses: stopped + leaked};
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

// In words, for floods that came through one way.
export function describeFloods(floods) {
  const {name, behind} = WAYS[floods[0].way];
  const [misses, leaked] = ['misses', 'leaked'].map(field => sum(floods.map(flood => flood[field])));
  const guards = [...floods].sort((a, b) => b.misses - a.misses).map(flood => flood.name);
  const clients = floods.flatMap(flood => flood.clients).sort((a, b) => b.misses - a.misses).map(({client}) => client);
  const from = floods[0].way !== 'gates' ? '' : clients.length > 0 ? `, from ${someOf([...new Set(clients)])}` : ', from no client in particular';
  return `${rate(misses)} misses a second for ${someOf(guards)} come through ${name}${from}. ${percent(leaked / misses)} of them reach ${behind}.`;
}
