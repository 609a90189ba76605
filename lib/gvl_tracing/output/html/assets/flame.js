// Draws the flame graph as buttons, so that the keyboard reaches each box. flame_section.rb describes the data.
/* global data, element, formatTime, formatShare, address */

const { boxes, stacks } = data.flame;
const BOX_HEIGHT = 23, NARROWEST_BOX = 0.002; // Of the graph's width.

const styleOf = (box) => boxes[box][2];

// Of the libraries' frames, keeps the one that the application called last, and the innermost of all.
function withoutLibraries(path) {
  const called = path.findLastIndex((box) => ['own', 'span'].includes(styleOf(box))) + 1;
  const innermost = path.findLastIndex((box) => styleOf(box) === 'library');
  return path.filter((box, index) => styleOf(box) !== 'library' || index === called || (index > called && index === innermost));
}

function buildTree(allFrames) {
  const root = { depth: 0, caused: 0, children: new Map() };
  for (const [caused, ...path] of stacks) {
    let node = root;
    root.caused += caused;
    for (const box of allFrames ? path : withoutLibraries(path)) {
      if (!node.children.has(box)) node.children.set(box, { box, parent: node, depth: node.depth + 1, caused: 0, children: new Map() });
      node = node.children.get(box);
      node.caused += caused;
    }
  }
  return root;
}

const pathOf = (node) => (node.parent ? [...pathOf(node.parent), node.box] : []);
const boxOf = (node) => boxes[node.box] ?? ['All waiting that has a holder', '', 'plain'];

class FlameGraph {
  constructor(root) {
    this.allFrames = element('input', { type: 'checkbox', onchange: () => this.change({ frames: this.allFrames.checked && 'all', flame: '' }) });
    const keys = [['span', 'span'], ['own', 'your code'], ['library', 'Ruby and gems']];
    const legend = element('ul', { className: 'legend' }, keys.map(([style, text]) => element('li', {}, element('i', { className: `swatch ${style}` }), text)));
    this.graph = element('div', { className: 'flames' });
    this.readout = element('p', { className: 'readout' });
    root.append(element('div', { className: 'tools' }, element('label', {}, this.allFrames, 'Show every frame of libraries'), legend), this.graph, this.readout);
    address.listeners.push(() => this.draw());
  }

  change(settings) {
    address.set('flame', settings);
    this.draw();
  }

  draw() {
    this.allFrames.checked = address.settings.has('frames');
    this.tree = buildTree(this.allFrames.checked);
    const path = address.settings.get('flame')?.split(',') ?? [];
    const zoomed = path.reduce((node, box) => node.children.get(Number(box)) ?? node, this.tree);

    this.graph.replaceChildren();
    this.rows = 0;
    const outer = [];
    for (let node = zoomed.parent; node; node = node.parent) outer.unshift(node);
    for (const node of outer) this.addBox(node, 0, 1, zoomed).classList.add('outer');
    this.zoomedButton = this.addBoxes(zoomed, 0, zoomed);
    this.graph.style.height = `${this.rows * BOX_HEIGHT}px`;
    this.describe(zoomed);
  }

  addBoxes(node, left, zoomed) {
    const button = this.addBox(node, left, node.caused / zoomed.caused, zoomed);
    for (const child of [...node.children.values()].sort((a, b) => b.caused - a.caused)) {
      if (child.caused / zoomed.caused >= NARROWEST_BOX) this.addBoxes(child, left, zoomed);
      left += child.caused / zoomed.caused;
    }
    return button;
  }

  addBox(node, left, width, zoomed) {
    const [label, place, style] = boxOf(node), { depth } = node;
    const button = element('button', { type: 'button', className: `box ${style}` }, label, place && element('span', {}, `  ${place}`));
    Object.assign(button.style, { left: `${100 * left}%`, width: `${100 * width}%`, top: `${depth * BOX_HEIGHT}px` });
    button.addEventListener('click', () => {
      this.change({ flame: pathOf(node).join(',') });
      this.zoomedButton.focus({ preventScroll: true });
    });
    for (const type of ['pointerenter', 'focus']) button.addEventListener(type, () => this.describe(node));
    button.addEventListener('pointerleave', () => this.describe(zoomed));
    this.rows = Math.max(this.rows, depth + 1);
    return this.graph.appendChild(button);
  }

  describe(node) {
    const [label, place, , target] = boxOf(node);
    const name = [element('b', {}, label), place && ' at ', place && element('code', {}, place)];
    this.readout.replaceChildren(element(target ? 'a' : 'span', target ? { href: `#${target}` } : {}, name),
      `: ${formatTime(node.caused)} of waiting, ${formatShare(node.caused / this.tree.caused)} of the graph`);
  }
}

document.querySelectorAll('#flame-graph').forEach((root) => new FlameGraph(root));
