// What the gate did with the requests on one guard's routes, and who floods them.

import {make, setChildren, setText} from './dom.js';
import {count, rate} from './text.js';

const VERDICTS = {
  'passed': ['May exist', 'So the request passes'],
  'allowed': ['Allowed', 'A miss within miss_allowance'],
  'denied': ['Denied', '404: the key is absent'],
  'refused': ['Unclear', '429: refused as part of a flood'],
  'shadowed': ['Shadowed', 'Would be denied or refused, but for shadow mode'],
  'unsure': ['Unsure', 'A miss past the allowance that had to pass'],
  'other-method': ['Other method', 'A miss by POST or the like, which always passes'],
  'no-key': ['No key', 'The URL holds none, so it passes'],
  'excepted': ['Excepted', 'By a route that starts with !'],
};

export function showGate(part, gate, {counts, perSecond}) {
  part.hidden = !gate;
  if (!gate) return;
  const newRow = name => make('tr', make('td', VERDICTS[name][0], make('small', VERDICTS[name][1])), make('td'), make('td'));
  setChildren(part.querySelector('tbody'), new Map(Object.entries(VERDICTS)), newRow, (row, labels, name) => {
    setText(row.cells[1], rate(perSecond(counts[name])));
    setText(row.cells[2], count(gate.requests[name]));
  });
  setChildren(part.querySelector('.clients'), new Map(gate.clients.map(({client, misses}) => [client, misses])),
    client => make('li', make('code', client), make('span')),
    (item, misses) => setText(item.querySelector('span'), `${count(misses)} recent misses`));
}
