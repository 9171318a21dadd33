// Changes the page no more than it must, so that a selection or a focus lasts.

export function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

// A phone shows the label in place of the table's head.
export function newCell(heading) {
  const cell = make('td');
  cell.dataset.label = heading.textContent;
  return cell;
}

export const fromTemplate = id => document.getElementById(id).content.cloneNode(true);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Gives `parent` one child for each entry of the Map `items`, in its order. A key keeps its child.
export function setChildren(parent, items, create, update) {
  const old = new Map([...parent.children].map(child => [child.dataset.key, child]));
  const focused = document.activeElement;
  for (const [key, child] of old) {
    if (!items.has(key)) child.remove();
  }
  [...items].forEach(([key, item], place) => {
    const child = old.get(key) || create(key);
    child.dataset.key = key;
    if (parent.children[place] !== child) parent.insertBefore(child, parent.children[place]);
    update(child, item, key);
  });
  if (document.activeElement !== focused) focused.focus({preventScroll: true});
}

// Each line is {text, level}.
export function setLines(list, lines) {
  setChildren(list, new Map(lines.map((line, i) => [`${i}`, line])), () => make('li'), (item, {text, level}) => {
    setText(item, text);
    item.dataset.level = level || '';
  });
}

// navigator.clipboard would need HTTPS.
export function copy(text) {
  document.addEventListener('copy', event => {
    event.clipboardData.setData('text/plain', text);
    event.preventDefault();
  }, {once: true});
  document.execCommand('copy');
}
