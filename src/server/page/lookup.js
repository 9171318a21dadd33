// The box in which an operator tries a key.

import {Refusal, ask} from './api.js';
import {make, setChildren} from './dom.js';
import {visible, visibleJson} from './text.js';
import {FATES} from './timeline.js';

const MOST_SHOWN = 5000;

// What was pasted into a field, until that is edited. A field itself drops line feeds.
const pasted = new WeakMap();

function takePaste(event) {
  const {target: field, clipboardData} = event;
  if (field.selectionEnd - field.selectionStart < field.value.length) return;
  event.preventDefault();
  const text = clipboardData.getData('text/plain');
  field.value = visible(text);
  pasted.set(field, text);
}

// A key of several columns is copied as one text, with ":" between its parts.
function keyIn(fields) {
  const [first, ...rest] = fields.map(field => pasted.has(field) ? pasted.get(field) : field.value);
  const isWhole = rest.length === 0 || (first.split(':').length > rest.length && rest.every(part => part === ''));
  return isWhole ? first : [first, ...rest];
}

async function lookUp(guard, key) {
  const keys = [key];
  const response = await ask(`v1/lookup/${guard}`, {method: 'POST', body: JSON.stringify({keys})});
  const row = (await response.text()).slice('{"data":['.length, -2); // As it came, since parsing would round large ids.
  const [fate] = FATES[response.headers.get('Keysieve-Source')];
  if (row === 'null') return `Absent. Answered by: ${fate}`;
  const stale = response.headers.has('Keysieve-Stale') ? ', stale' : '';
  return `Found. Answered by: ${fate}${stale}\n${visibleJson(row.slice(0, MOST_SHOWN))}${row.length > MOST_SHOWN ? '…' : ''}`;
}

function explain(error) {
  if (!(error instanceof Refusal)) return 'keysieve did not answer.';
  if (error.status === 401) return 'Sign in first.';
  return `${error.status === 400 ? 'That is not a key of this guard' : 'keysieve cannot tell'}: ${error.message}`;
}

export function addLookup(form, output, guard) {
  let latest = 0; // An answer to an earlier question is dropped.
  const show = text => {
    output.textContent = text;
    return ++latest;
  };
  form.prepend(Object.assign(make('div'), {className: 'parts line'}));
  form.addEventListener('paste', event => {
    takePaste(event);
    show('');
  });
  form.addEventListener('input', ({target}) => {
    pasted.delete(target);
    show('');
  });
  form.addEventListener('submit', async event => {
    event.preventDefault();
    const turn = show('Asking…');
    const answer = await lookUp(guard, keyIn([...form.querySelectorAll('input')])).catch(explain);
    if (turn === latest) show(answer);
  });
}

// A field for each of the key's columns.
export function fitLookup(form, {key, indexed}) {
  form.hidden = !indexed;
  const newField = column => make('label', column, Object.assign(make('input'), {autocapitalize: 'off', autocomplete: 'off'}));
  setChildren(form.querySelector('.parts'), new Map(key.map(column => [column, column])), newField, () => {});
}
