// What an operator should know about a guard. "bad" needs action now, and "note" is over or was chosen.

import {clock, count} from './text.js';
import {RECENT} from './timeline.js';
import {describeFloods, someOf} from './ways.js';

const lastError = ({last_failure: failure}) => failure ? `The last error, at ${clock(failure.at)}: ${failure.reason}` : '';
export const errorsIn = ({shed = 0, failed = 0}) => shed + failed;

// Of the requests that the gate must let through, these say what to do when they flood.
const LEAKS = {
  'unsure': 'misses had to pass. Either the table could not be read in time, or the gateway cannot refuse with 429',
  'other-method': 'misses came by POST or the like, which only the query guard can stop',
  'no-key': 'URLs held no key. If they are not your pages, set malformed_keys = "reject"',
};

function leaksOf({gate}, requests) {
  const floods = verdict => requests[verdict] > Math.max(gate.miss_allowance, 10) * RECENT / 1000;
  const leaks = gate ? Object.keys(LEAKS).filter(floods) : [];
  return leaks.map(verdict => `In 10 seconds, ${count(requests[verdict])} ${LEAKS[verdict]}.`).join(' ');
}

// Each has a level, a name, and a function that explains it if it applies.
// That gets the guard, and its counts of the last 10 seconds and of the last minute, the gate's of those 10 seconds, and its floods.
const TROUBLES = [
  ['bad', 'Audit miss', ({audit}) => audit.misses > 0 &&
    `${count(audit.misses)} denied keys had rows, written past the change log. Find that writer. To stop denials now: keysieve shadow GUARD on`],
  ['bad', 'Shedding', (guard, recent) => recent.shed &&
    `keys are refused with 503, as they cannot be read in time or at all. ${lastError(guard)}`],
  ['bad', 'Reads fail', (guard, recent) => recent.failed && `keys get 503. ${lastError(guard)}`],
  ['bad', 'Cannot serve rows', guard => guard.row_error && `${guard.row_error}. Checks and the gate go on.`],
  ['bad', 'Not trusted', ({state, reason}) => state === 'untrusted' && reason],
  ['bad', 'Build fails', ({rebuild}) => rebuild.last_error],
  ['bad', 'Mirror fails', ({mirrors}) =>
    mirrors.filter(({problem}) => problem).map(({name, problem}) => `${name}: ${problem}`).join('; ')],
  ['note', 'Flood', (guard, recent, minute, requests, floods) => floods.map(flood => describeFloods([flood])).join(' ')],
  ['note', 'Flood gets through', (guard, recent, minute, requests) => leaksOf(guard, requests)],
  ['note', 'Recent 503s', (guard, recent, minute) => errorsIn(recent) === 0 && errorsIn(minute) > 0 &&
    `${count(errorsIn(minute))} in the last minute. ${Object.keys(recent).length > 0 ? 'None' : 'Nobody has asked'} in the last 10 seconds. ${lastError(guard)}`],
  ['note', 'Loading', ({state, rebuild}) => state === 'loading' && !rebuild.last_error && 'its first filter is not built yet.'],
  ['note', 'Filter bypassed', guard => guard.filter_bypass && `${guard.filter_bypass}. So the filter stops nothing.`],
  ['note', 'No filter', ({settings}) => !settings.has_filter && 'only the null cache keeps absent keys off the database.'],
  ['note', 'feed = "none"', ({settings}) => !settings.has_feed &&
    'a new row is denied until it is announced or the filter is rebuilt.'],
  ['note', 'Audit off', ({settings}) => !settings.has_audit && 'nothing would notice a row that is wrongly denied.'],
  ['note', 'Shadow mode', guard => guard.shadow &&
    `nothing is denied without asking the database. ${count(guard.would_reject)} keys would have been.`],
];

export const LEVELS = ['bad', 'note', 'good'];

// The worst come first.
export function troublesOf(guard, ...counts) {
  return TROUBLES.map(([level, name, explain]) => ({level, name, detail: explain(guard, ...counts)})).filter(({detail}) => detail);
}

export const levelOf = troubles => troubles.length > 0 ? troubles[0].level : 'good';

// The tab's title shows these too, though they need no action.
const FLOODS = ['Flood', 'Flood gets through'];

function alert(level, name, names) {
  return names.length > 0 ? [{level, urgent: FLOODS.includes(name), text: `${name}: ${someOf(names)}`}] : [];
}

// One line for each kind of trouble. `guards` has [a guard's name, its troubles].
export function alertsOf(status, guards) {
  const having = kind => guards.filter(([, troubles]) => troubles.some(({name}) => name === kind)).map(([name]) => name);
  const lines = [
    ...alert('bad', 'Database down or behind', Object.keys(status.databases).filter(name => status.databases[name].problem)),
    ...alert('bad', 'Reload refused', status.reload_error ? [status.reload_error] : []),
    ...(status.uncovered.length > 0 ? [{level: 'note', text: 'Flooded statements that no guard covers'}] : []),
    ...TROUBLES.flatMap(([level, kind]) => alert(level, kind, having(kind))),
  ];
  return lines.length > 0 ? lines : [{level: 'good', text: 'Nothing needs attention'}];
}
