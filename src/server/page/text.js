// Figures and keys as text. Keys, rows and errors are hostile, and only ever go into textContent.

const NONE = '–';
const ESCAPES = {'\n': '\\n', '\r': '\\r', '\t': '\\t', '\\': '\\\\'};

export const count = number => Math.round(number).toLocaleString('en-US');
export const clock = time => new Date(time).toLocaleTimeString('en-GB');
export const moment = time => `${new Date(time).toLocaleDateString('en-GB', {day: 'numeric', month: 'short'})} ${clock(time)}`;

export function rate(number) {
  if (!Number.isFinite(number)) return NONE;
  return number > 0 && number < 10 ? Math.max(number, 0.1).toFixed(1) : count(number);
}

// Only all of them is 100%.
export function percent(share, digits = 1) {
  if (!Number.isFinite(share)) return NONE;
  return `${Math.min(100 * share, share < 1 ? 100 - 10 ** -digits : 100).toFixed(digits)}%`;
}

export function duration(seconds) {
  if (!Number.isFinite(seconds)) return NONE;
  return seconds < 10 ? `${(1000 * seconds).toFixed(seconds < 0.01 ? 2 : 0)} ms` : `${count(seconds)} s`;
}

// The same JSON, with its characters that cannot be seen escaped.
export function visibleJson(json) {
  const escape = unit => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return json.replace(/[\p{Cf}\p{Zl}\p{Zp}\u007f-\u009f]/gu, c => c.split('').map(escape).join(''));
}

// With the characters that cannot be seen, or that move others, written out.
export function visible(text) {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\\]/gu, c => ESCAPES[c] || `\\u{${c.codePointAt(0).toString(16)}}`);
}
