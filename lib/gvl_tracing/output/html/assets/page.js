'use strict';
// What the other scripts share, and the page's address: #TARGET?key=value, where the values are the view's settings.
// The scripts are joined into one. They put the program's text in the page only as text nodes.
/* oxlint-disable no-unused-vars -- The other scripts use what this one declares. */

document.documentElement.classList.add('scripted');
const data = JSON.parse(document.getElementById('data').textContent);

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

const UNITS = [['s', 1e9], ['ms', 1e6], ['µs', 1e3], ['ns', 1]];

// As Units.time in Ruby.
function formatTime(nanoseconds) {
  const [unit, size] = UNITS.find(([, one]) => Math.abs(nanoseconds) >= one * 0.9995) ?? [];
  if (!unit) return '0';
  const value = nanoseconds / size, magnitude = Math.abs(value);
  return `${magnitude >= 99.95 || size === 1 ? Math.round(value).toLocaleString('en') : value.toFixed(magnitude >= 9.995 ? 1 : 2)} ${unit}`;
}

const formatShare = (share) => (share < 0.005 ? '<1%' : `${Math.round(100 * share)}%`);

const address = {
  target: '',
  settings: new URLSearchParams(),
  listeners: [],

  parse(hash) {
    const [, target, query] = hash.match(/^#?([^?]*)\??(.*)/s);
    return { target, settings: new URLSearchParams(query) };
  },

  get hash() {
    const query = this.settings.toString().replaceAll('%2C', ',');
    return `#${this.target}${query && `?${query}`}`;
  },

  // Changes the address without a step in the browser's history. An empty value removes its key.
  set(target, settings = {}) {
    this.target = target;
    for (const [key, value] of Object.entries(settings)) {
      if (value) this.settings.set(key, value);
      else this.settings.delete(key);
    }
    // Safari refuses more than 100 changes in 10 s, and a wheel makes more.
    this.pending ??= setTimeout(() => this.save(), 150);
  },

  save() {
    clearTimeout(this.pending);
    this.pending = undefined;
    history.replaceState(null, '', this.hash);
  },

  // A link keeps the present settings, except those that it has itself.
  follow(hash) {
    if (this.pending) this.save();
    const { target, settings } = this.parse(hash);
    this.target = target;
    for (const [key, value] of settings) this.settings.set(key, value);
    history.pushState(null, '', this.hash);
    this.load();
  },

  load() {
    Object.assign(this, this.parse(location.hash));
    const target = document.getElementById(this.target);
    for (let fold = target?.closest('details'); fold; fold = fold.parentElement.closest('details')) fold.open = true;
    for (const listener of this.listeners) listener(target);
    if (!target) return;
    target.scrollIntoView();
    const focused = target.querySelector(':scope > tr .opener') ?? Object.assign(target, { tabIndex: -1 });
    focused.focus({ preventScroll: true });
  },
};

document.addEventListener('click', (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  address.follow(link.getAttribute('href'));
});
addEventListener('popstate', () => address.load());
addEventListener('DOMContentLoaded', () => address.load());

function markSectionInView() {
  const links = [...document.querySelectorAll('nav a')];
  const current = links.findLast((link) => document.querySelector(link.hash).getBoundingClientRect().top < innerHeight / 3);
  for (const link of links) link.ariaCurrent = link === current ? 'location' : null;
}
addEventListener('scroll', markSectionInView, { passive: true });
addEventListener('DOMContentLoaded', markSectionInView);
