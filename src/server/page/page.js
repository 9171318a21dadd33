// Asks the daemon once a second, and shows what it says.

import {Refusal, ask, token} from './api.js';
import {setChildren, setLines, setText} from './dom.js';
import {showFloods} from './flood.js';
import {newCard, showCard} from './guard.js';
import {showDatabases, showOverview, showUncovered} from './overview.js';
import {clock, moment} from './text.js';
import {RECENT, Timeline, addUp, of, ofGuard, sum} from './timeline.js';
import {LEVELS, alertsOf, levelOf, troublesOf} from './troubles.js';
import {floodsOf} from './ways.js';

const MOST_OPEN_AT_FIRST = 3;
const [main, login, signOut, alerts, cards] =
  ['main', '#login', '#sign-out', '#alerts', '#guards'].map(selector => document.querySelector(selector));

let timeline = new Timeline();
let status = null; // The last one, or null when signed out.
let heardAt = 0;
let problem = '';
let tokenHint = '';

function showGuards() {
  const [recent, minute] = [RECENT, 60000].map(span => timeline.last(span));
  const floods = Object.entries(status.guards).flatMap(([name, guard]) => floodsOf(timeline, name, guard));
  showFloods(floods, problem ? null : status.guards, timeline);
  // The troubled come first, and then the busy. Rates count by their number of digits, so that cards seldom move.
  const guards = Object.entries(status.guards).map(([name, guard]) => {
    const counts = addUp(minute, ofGuard(name));
    const troubles = troublesOf(guard, addUp(recent, ofGuard(name)), counts, addUp(recent, of('gates', name)),
      floods.filter(flood => flood.name === name));
    return [name, troubles, 100 * LEVELS.indexOf(levelOf(troubles)) - `${sum(Object.values(counts))}`.length];
  }).sort((a, b) => a[2] - b[2]);
  // A card must not move away from someone who is using it.
  if (cards.contains(document.activeElement) && document.activeElement.form) {
    const places = new Map([...cards.children].map((card, place) => [card.dataset.key, place]));
    const placeOf = ([name]) => places.has(name) ? places.get(name) : places.size;
    showCards([...guards].sort((a, b) => placeOf(a) - placeOf(b)));
  } else {
    showCards(guards);
  }
  const lines = problem ? [] : alertsOf(status, guards);
  setLines(alerts, lines);
  showTitle(lines.find(({level, urgent}) => level === 'bad' || urgent));
}

function showTitle(alert) {
  const trouble = problem ? 'No figures' : alert && alert.text;
  document.title = trouble ? `${trouble} – keysieve` : 'keysieve';
}

function showCards(guards) {
  const create = name => Object.assign(newCard(name), {open: guards.length <= MOST_OPEN_AT_FIRST});
  setChildren(cards, new Map(guards), create, (card, troubles, name) => showCard(card, name, status.guards[name], troubles, timeline));
}

function show() {
  setText(document.querySelector('#problem'), problem);
  setText(document.querySelector('#daemon'), status ? `${status.version}, running since ${moment(status.started_at)}` : '');
  signOut.hidden = !token.get();
  main.hidden = !status;
  main.classList.toggle('stale', problem !== '');
  if (!status) {
    showTitle();
    return [alerts, cards].forEach(list => list.replaceChildren());
  }
  showOverview(timeline);
  showDatabases(status.databases, timeline);
  showUncovered(status.uncovered);
  showGuards();
}

function askForToken() {
  [status, timeline] = [null, new Timeline()];
  login.hidden = false;
  problem = tokenHint || (token.get() ? 'That is not the token.' : 'This keysieve needs its token.');
}

async function refresh() {
  const asking = timeline;
  try {
    const [next, history] = await Promise.all(
      ['v1/status', `page/history?after=${asking.end}`].map(async path => (await ask(path)).json()));
    if (asking !== timeline) return; // The user has signed out meanwhile.
    timeline.add(history);
    [status, heardAt, problem] = [next, history.now, ''];
    login.hidden = true;
  } catch (error) {
    if (error.status === 401) return askForToken();
    const cause = error instanceof Refusal ? error.message : 'keysieve does not answer';
    problem = status ? `Lost contact at ${clock(heardAt)}: ${cause}. These figures are old.` : `No contact: ${cause}.`;
  }
}

async function keepRefreshing() {
  await refresh();
  setTimeout(keepRefreshing, 1000);
  show();
}

function useToken(text) {
  tokenHint = token.hasControlCharacter(text) ? 'That has a control character, which no token has. Type it again.' : '';
  if (text && !tokenHint) token.set(text);
  else token.forget();
}

login.addEventListener('submit', event => {
  event.preventDefault();
  useToken(document.querySelector('#token').value.trim());
  login.reset();
});
signOut.addEventListener('click', () => {
  useToken('');
  askForToken();
  show();
});
cards.addEventListener('toggle', ({target}) => target.open && status && showGuards(), true);
useToken(token.get() || '');
keepRefreshing();
