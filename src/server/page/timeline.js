// The last ten minutes, second by second, as the daemon counted them. It outlasts a restart of the daemon.

export const SPAN = 600000;
export const RECENT = 10000;

// How a key can be answered: its name, and what that means.
export const FATES = {
  'filter': ['Filter', 'Absent: the filter lacks the key'],
  'null-cache': ['Null cache', 'Absent, as a recent read found'],
  'cache': ['Cache', 'A row from memory'],
  'redis': ['Redis', 'A row from the shared cache'],
  'database': ['Database', 'From a read, which lookups of one key may share'],
  'passed': ['Passed', 'The answer was "maybe", so the application goes on'],
  'malformed': ['Malformed', '400: a key of the request has the wrong form'],
  'shed': ['Refused', '503: shed, to spare the database'],
  'failed': ['Failed', '503: the read failed, or the row cannot be served'],
};

export const sum = numbers => numbers.reduce((total, number) => total + number, 0);

// Of the keys in `counts`, the share that was answered without the database. A request that got 400 is left out.
export function keptOff(counts) {
  return sum(['filter', 'null-cache', 'cache', 'redis'].map(fate => counts[fate] || 0)) / (sum(Object.values(counts)) - (counts.malformed || 0));
}

// These pick counts from one second: of one name in a series, or of all.
export const of = (series, name) => second => (second.series[series] || []).filter(([each]) => name === undefined || each === name);
export const ofGuard = name => of('guards', name);

export function addUp(seconds, pick) {
  const totals = {};
  for (const second of seconds) {
    for (const [, counts] of pick(second)) {
      for (const [field, number] of Object.entries(counts)) totals[field] = (totals[field] || 0) + number;
    }
  }
  return totals;
}

export class Timeline {
  constructor() {
    this.seconds = [];
    this.offset = Date.now() - performance.now();
  }

  // By the daemon's clock, which goes on while it does not answer.
  get now() {
    return this.offset + performance.now();
  }

  get end() {
    return this.seconds.length > 0 ? this.seconds[this.seconds.length - 1].end : 0;
  }

  // Of the figures, or of the least time that a chart shows.
  get start() {
    const first = this.seconds.length > 0 ? this.seconds[0].start : Infinity;
    return Math.max(this.now - SPAN, Math.min(first, this.now - 4000));
  }

  add({now, seconds}) {
    this.offset = now - performance.now();
    const listed = series => Object.fromEntries(Object.entries(series).map(([name, counts]) => [name, Object.entries(counts)]));
    const added = seconds.map(second => ({...second, series: listed(second.series)}));
    // A daemon that starts again may have an earlier clock.
    this.seconds = [...this.seconds, ...added].filter(({end}) => end > now - SPAN && end <= now);
  }

  last(span) {
    const since = this.now - span;
    return this.seconds.filter(({end}) => end > since);
  }

  // The recent `counts`, and `perSecond(number)`, which is NaN if there are no figures for that time.
  recent(pick) {
    const seconds = this.last(RECENT);
    const length = sum(seconds.map(({start, end}) => end - start)) / 1000;
    return {counts: addUp(seconds, pick), perSecond: (number = 0) => number / length};
  }

  // The times without figures, each as [start, end]. The last moments are only late.
  gaps() {
    const {now} = this;
    const gaps = [];
    let covered = Math.max(now - SPAN, this.seconds.length > 0 ? this.seconds[0].start : this.start);
    for (const {start, end} of this.seconds) {
      if (start > covered) gaps.push([covered, start]);
      covered = Math.max(covered, end);
    }
    return now - covered > 3000 ? [...gaps, [covered, now]] : gaps;
  }
}
