// Sorting, filtering and opening the rows of every table.
/* global element, address, UNITS */

const ROWS_WORTH_A_FILTER = 4, FIRST_ROWS = 5, ROWS_WORTH_FOLDING = 8;

function setOpen(row, open) {
  const opener = row.querySelector('.opener');
  if (!opener) return;
  row.classList.toggle('open', open);
  opener.ariaExpanded = open;
}

// A prediction's figures come only as text. One that is no number, such as "overloaded", ranks above all.
function valueOf(cell) {
  if (cell.dataset.value) return Number(cell.dataset.value);
  const [, size = 1] = UNITS.find(([unit]) => cell.textContent.endsWith(` ${unit}`)) ?? [];
  const value = parseFloat(cell.textContent.replaceAll(',', '')) * size;
  return Number.isNaN(value) ? Number.MAX_VALUE : value;
}

const isNumeric = (cell) => cell.matches('.number, [data-value]');

function compareCells(a, b) {
  if (isNumeric(a)) return valueOf(a) - valueOf(b);
  return a.textContent.localeCompare(b.textContent, 'en', { numeric: true });
}

class Table {
  constructor(table) {
    this.table = table;
    this.rows = [...table.tBodies];
    this.headings = [...table.tHead.rows[0].cells];
    this.home = table.closest('section').id;
    [this.sortKey, this.filterKey, this.allKey] = ['sort', 'filter', 'all'].map((name) => `${table.dataset.table}.${name}`);

    for (const row of this.rows) setOpen(row, false);
    this.headings.forEach((heading, column) => this.makeSortable(heading, column));
    this.filter = element('input', { type: 'search', placeholder: 'Filter', ariaLabel: 'Filter the rows' });
    this.filter.addEventListener('input', () => this.change({ [this.filterKey]: this.filter.value }));
    this.matches = element('output');
    if (this.rows.length >= ROWS_WORTH_A_FILTER) table.before(element('div', { className: 'tools' }, this.filter, this.matches));
    this.foldable = this.rows.length >= ROWS_WORTH_FOLDING && Boolean(table.querySelector('.opener'));
    const onclick = () => this.change({ [this.allKey]: address.settings.has(this.allKey) ? '' : 1 });
    this.more = element('button', { type: 'button', className: 'more', onclick });
    table.after(this.more);
    table.addEventListener('click', (event) => this.toggleRow(event));
    address.listeners.push((target) => this.reveal(target));
  }

  // The setting is the column's number from 1, negative for descending. Numbers start with the largest.
  makeSortable(heading, column) {
    if (heading.matches('.lane')) return;
    const first = (isNumeric(this.rows[0].rows[0].cells[column]) ? -1 : 1) * (column + 1);
    const onclick = () => this.change({ [this.sortKey]: Number(address.settings.get(this.sortKey)) === first ? -first : first });
    heading.replaceChildren(element('button', { type: 'button', onclick }, heading.textContent));
  }

  change(settings) {
    address.set(this.home, settings);
    this.update();
  }

  update() {
    const sort = Number(address.settings.get(this.sortKey)), column = Math.abs(sort) - 1;
    const rows = [...this.rows];
    if (this.headings[column]) rows.sort((a, b) => Math.sign(sort) * compareCells(a.rows[0].cells[column], b.rows[0].cells[column]));
    if (rows.some((row, index) => row !== this.table.tBodies[index])) this.table.append(...rows);
    this.headings.forEach((heading, index) => {
      heading.ariaSort = index === column ? (sort < 0 ? 'descending' : 'ascending') : null;
    });

    const filter = address.settings.get(this.filterKey) ?? '';
    if (this.filter.value !== filter) this.filter.value = filter;
    const matching = rows.filter((row) => row.rows[0].textContent.toLowerCase().includes(filter.toLowerCase()));
    this.matches.value = filter && `${matching.length} of ${rows.length} rows`;

    this.more.hidden = !this.foldable || Boolean(filter);
    const folded = !this.more.hidden && !address.settings.has(this.allKey);
    this.more.textContent = folded ? `Show ${rows.length - FIRST_ROWS} more` : 'Show fewer';
    const shown = new Set(folded ? matching.slice(0, FIRST_ROWS) : matching);
    for (const row of rows) row.hidden = !shown.has(row);
  }

  reveal(target) {
    this.update();
    for (const row of this.rows) row.classList.toggle('chosen', row === target);
    if (!this.rows.includes(target)) return;

    setOpen(target, true);
    if (!target.hidden) return;
    address.set(target.id, { [this.filterKey]: '', [this.allKey]: this.foldable && 1 });
    this.update();
  }

  toggleRow(event) {
    const line = event.target.closest('tr'), row = line?.parentElement;
    if (!line?.querySelector('.opener') || event.target.closest('a:not(.opener)') || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (event.detail && !getSelection().isCollapsed) return; // The user is selecting text.

    const open = !row.classList.contains('open');
    setOpen(row, open);
    address.set(open ? row.id : this.home);
  }
}

document.querySelectorAll('table').forEach((table) => new Table(table));
