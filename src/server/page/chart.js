// Keys a second as stacked bars, one unit of the drawing to a second.

import {fromTemplate, setText} from './dom.js';
import {clock, count, rate} from './text.js';
import {FATES, SPAN, addUp, sum} from './timeline.js';

const drawn = new WeakMap(); // By figure.

export function addChart(figure) {
  figure.append(fromTemplate('chart'));
  const svg = figure.querySelector('svg');
  for (const name of ['gap', 'down', ...Object.keys(FATES)]) {
    svg.appendChild(document.createElementNS(svg.namespaceURI, 'path')).classList.add(name);
  }
  const point = ({type, clientX}) => {
    const {left, width} = svg.getBoundingClientRect();
    const {start, span, bars} = drawn.get(figure) || {bars: []};
    const time = start + span * (clientX - left) / width;
    const bar = type !== 'pointerleave' && bars.find(each => each.start <= time && time < each.end);
    setText(figure.querySelector('.pointed'), bar ? describe(bar) : '');
  };
  for (const type of ['pointermove', 'pointerdown', 'pointerleave']) svg.addEventListener(type, point);
}

function describe({end, counts, length, down}) {
  const rates = Object.keys(FATES).filter(fate => counts[fate]).map(fate => `${FATES[fate][0]} ${rate(counts[fate] / length)}`);
  return `${clock(end)}: ${rates.join(', ') || 'no traffic'}${down.length > 0 ? `. Down or behind: ${down.join(', ')}` : ''}`;
}

// A round number that is at least `peak`, and whose half is whole.
function topFor(peak) {
  const power = 10 ** Math.floor(Math.log10(Math.max(peak, 10)));
  return power * [1, 2, 4, 6, 8, 10].find(digit => digit * power >= peak);
}

export function drawChart(figure, timeline, pick) {
  const left = timeline.start;
  const span = timeline.now - left;
  const box = (start, end, y, height) => `M${(start - left) / 1000} ${y}H${(end - left) / 1000}v${height}H${(start - left) / 1000}z`;
  const bars = timeline.last(SPAN).map(second => (
    {...second, counts: addUp([second], pick), length: (second.end - second.start) / 1000, y: 100}));
  const top = topFor(Math.max(0, ...bars.map(({counts, length}) => sum(Object.values(counts)) / length)));
  drawn.set(figure, {start: left, span, bars});
  figure.querySelector('svg').setAttribute('viewBox', `0 0 ${span / 1000} 100`);

  for (const fate of Object.keys(FATES)) {
    const boxes = bars.filter(({counts}) => counts[fate]).map(bar => {
      const height = 100 * bar.counts[fate] / bar.length / top;
      bar.y -= height;
      return box(bar.start, bar.end, bar.y, height);
    });
    figure.querySelector(`path.${fate}`).setAttribute('d', boxes.join(''));
  }
  figure.querySelector('path.gap').setAttribute('d', timeline.gaps().map(gap => box(...gap, 0, 100)).join(''));
  const outages = bars.filter(({down}) => down.length > 0).map(({start, end}) => box(start, end, 0, 100));
  figure.querySelector('path.down').setAttribute('d', outages.join(''));
  figure.querySelectorAll('.y-axis span').forEach((label, i) => setText(label, count(top * (2 - i) / 2)));
  figure.querySelectorAll('.x-axis span').forEach((label, i) => setText(label, clock(left + span * i / 4)));
}
