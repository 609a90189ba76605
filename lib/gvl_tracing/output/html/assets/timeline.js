// Draws the threads' timeline and each slow instance's own. lanes.rb describes the data.
/* global data, element, formatTime, formatShare, address */

const { activities, labels, order } = data.timeline;
const [RUNNING, GC, GVL] = ['running', 'gc', 'gvl'].map((name) => activities.findIndex(([one]) => one === name));
const NARROWEST = 1000; // Nanoseconds.
const SPAN_HEIGHT = 13, DRAG_PIXELS = 5;

// Each segment gets `shares`: pairs of an activity and its part of the segment.
function decode(lane) {
  let time = 0;
  return lane.segments.map(([gap, length, label, first, ...mix]) => {
    const from = time + gap, [span, location, culprit] = labels[label];
    time = from + length;
    const shares = mix.length ? [] : [[first, 1]];
    for (let i = 0; i < mix.length; i += 2) shares.push([mix[i], mix[i + 1] / 100]);
    return { from, to: time, span, location, culprit, shares, slices: mix.length ? first : 0 };
  });
}
const lanes = data.timeline.lanes.map((lane) => ({ ...lane, segments: decode(lane) }));

// Returns a cleared context that counts in CSS pixels.
function prepare(canvas, { width, height }) {
  [canvas.width, canvas.height] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  const context = canvas.getContext('2d');
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
  return context;
}

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

// The thread of the same process that is known to have held the GVL for most of a wait.
function holderDuring(lane, { from, to }) {
  const held = (segment) => !segment.slices && [RUNNING, GC].includes(segment.shares[0][0]);
  const overlap = (segment) => Math.max(0, Math.min(to, segment.to) - Math.max(from, segment.from));
  for (const other of lanes.filter((one) => one.thread && one.process === lane.process)) {
    const holds = other.segments.filter((segment) => overlap(segment) && held(segment)).sort((a, b) => overlap(b) - overlap(a));
    if (holds.reduce((sum, segment) => sum + overlap(segment), 0) > (to - from) / 2) return { name: other.name, hold: holds[0] };
  }
}

function describe(lane, segment) {
  const swatch = (activity) => element('i', { className: `swatch ${activities[activity][0]}` });
  const line = ({ location, culprit }) => element(culprit ? 'a' : 'span', culprit ? { href: `#${culprit}` } : {}, element('code', {}, location));
  const words = [element('b', {}, lane.name), segment.span && lane.thread && `, in ${segment.span}`, `: ${formatTime(segment.to - segment.from)} `];
  if (segment.slices) {
    const shares = segment.shares.toSorted((a, b) => b[1] - a[1]).map(([activity, share]) => ` ${formatShare(share)} ${activities[activity][1]}`);
    return [...words, `in ${segment.slices.toLocaleString('en')} brief slices, summed to keep the page small:${shares.join(',')}`];
  }
  const [[activity]] = segment.shares, holder = activity === GVL && holderDuring(lane, segment);
  words.push(swatch(activity), activities[activity][1]);
  if (holder) words.push(`, mostly held by ${holder.name}`, holder.hold.span && ` in ${holder.hold.span}`);
  if (segment.location) words.push(activity === RUNNING || holder ? ', at ' : ', mostly because of ', line(segment));
  else if (holder?.hold?.location) words.push(', at ', line(holder.hold));
  return words;
}

// Some lanes on one axis. `origin` is the instant that the axis calls 0.
class Timeline {
  constructor(root, { from, to, origin, onZoom }) {
    Object.assign(this, { whole: [from, Math.max(to, from + NARROWEST)], origin, onZoom });
    this.range = this.whole;
    this.canvases = [...root.querySelectorAll('canvas')];
    this.axis = element('canvas', { className: 'axis', ariaHidden: true });
    this.readout = element('p', { className: 'readout', ariaLive: 'polite' }, element('span', { className: 'quiet' }, 'Click a slice to see what it is.'));
    root.append(this.readout);

    const observer = new ResizeObserver(() => this.draw());
    for (const canvas of this.canvases) {
      observer.observe(canvas);
      this.listen(canvas);
    }
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.draw());
  }

  show(from, to) {
    const [first, last] = this.whole, length = Math.min(Math.max(to - from, NARROWEST), last - first);
    from = Math.round(Math.min(Math.max(from, first), last - length));
    this.range = [from, Math.round(from + length)];
    this.draw();
  }

  zoomTo(from, to) {
    this.show(from, to);
    this.onZoom?.(this.range[1] - this.range[0] < this.whole[1] - this.whole[0] ? this.range.join(',') : '');
  }

  // `at` and `by` are shares of the visible range.
  timeAt(at) { return this.range[0] + at * (this.range[1] - this.range[0]); }
  zoom(factor, at = 0.5) { this.zoomTo(this.timeAt(at - at * factor), this.timeAt(at + (1 - at) * factor)); }
  move(by) { this.zoomTo(this.timeAt(by), this.timeAt(1 + by)); }

  pick(canvas, at) {
    const lane = lanes[canvas.dataset.lane], time = this.timeAt(at);
    this.picked = lane.segments.find((segment) => segment.from <= time && time < segment.to);
    this.readout.replaceChildren(...(this.picked ? describe(lane, this.picked).filter(Boolean) : ['Nothing was recorded here.']));
    this.draw();
  }

  listen(canvas) {
    const at = (event) => (event.clientX - canvas.getBoundingClientRect().left) / canvas.clientWidth;
    const endDrag = () => { this.drag = undefined; this.draw(); };
    canvas.addEventListener('pointerdown', (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      this.drag = [at(event), at(event)];
    });
    canvas.addEventListener('pointermove', (event) => {
      if (!this.drag) return;
      this.drag[1] = at(event);
      this.draw();
    });
    canvas.addEventListener('pointercancel', endDrag);
    canvas.addEventListener('pointerup', () => {
      if (!this.drag) return;
      const [left, right] = this.drag.toSorted((a, b) => a - b);
      this.drag = undefined;
      if ((right - left) * canvas.clientWidth < DRAG_PIXELS) this.pick(canvas, left);
      else this.zoomTo(this.timeAt(left), this.timeAt(right));
    });
    canvas.addEventListener('dblclick', () => this.zoomTo(...this.whole));
    // A pinch on a trackpad comes as a wheel event with ctrlKey. A plain wheel is left to scroll the page.
    canvas.addEventListener('wheel', (event) => {
      if (event.ctrlKey || event.metaKey) this.zoom(2 ** Math.max(-1, Math.min(1, event.deltaY / 60)), at(event));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.move(event.deltaX / canvas.clientWidth);
      else return;
      event.preventDefault();
    }, { passive: false });
    canvas.addEventListener('keydown', (event) => {
      const action = {
        '+': () => this.zoom(0.5), '=': () => this.zoom(0.5), '-': () => this.zoom(2), 0: () => this.zoomTo(...this.whole),
        ArrowLeft: () => this.move(-0.1), ArrowRight: () => this.move(0.1), Enter: () => this.pick(canvas, 0.5),
      }[event.key];
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    });
  }

  // All sizes are read first, since setting a canvas's size makes the browser lay the page out again.
  draw() {
    const [axis, ...sizes] = [this.axis, ...this.canvases].map((canvas) => canvas.getBoundingClientRect());
    const palette = { activities: activities.map(([name]) => colour(name)), text: colour('text'), quiet: colour('quiet'), line: colour('line') };
    if (axis.width) this.drawAxis(prepare(this.axis, axis), axis, palette);
    this.canvases.forEach((canvas, index) => {
      if (sizes[index].width) this.drawLane(prepare(canvas, sizes[index]), sizes[index], lanes[canvas.dataset.lane], palette);
    });
  }

  drawAxis(context, { width, height }, palette) {
    const [from, to] = this.range.map((time) => time - this.origin), least = ((to - from) * 90) / width;
    const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(least))).find((one) => one >= least);
    const [unit, size] = [['s', 1e9], ['ms', 1e6], ['µs', 1e3]].find(([, one]) => to >= one) ?? ['ns', 1];
    const digits = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
    context.fillStyle = palette.quiet;
    for (let time = Math.ceil(from / step) * step; time < to; time += step) {
      const x = Math.round(((time - from) / (to - from)) * width), text = time ? `${(time / size).toFixed(digits)} ${unit}` : '0';
      context.fillRect(x, height - 12, 1, 12);
      if (x + 4 + context.measureText(text).width < width) context.fillText(text, x + 4, height - 4);
    }
  }

  // Each column of pixels shows the shares of its own time, stacked, so that no brief slice hides another.
  drawLane(context, { width, height }, lane, palette) {
    const [from, to] = this.range, x = (time) => Math.max(0, Math.min(width, ((time - from) / (to - from)) * width));
    const visible = lane.segments.filter((segment) => segment.to > from && segment.from < to);
    const top = lane.thread ? SPAN_HEIGHT : 2, tall = height - top - 1, count = activities.length;
    const columns = new Float32Array(Math.ceil(width) * count);
    for (const segment of visible) {
      const left = x(segment.from), right = x(segment.to);
      for (let column = Math.floor(left); column < right; column++) {
        const covered = Math.min(right, column + 1) - Math.max(left, column);
        for (const [activity, share] of segment.shares) columns[column * count + activity] += covered * share;
      }
    }
    const heights = new Float32Array(Math.ceil(width));
    for (const activity of order) {
      context.fillStyle = palette.activities[activity];
      context.beginPath();
      for (let column = 0, next; column < width; column = next) {
        const share = columns[column * count + activity], below = heights[column];
        for (next = column; next < width && columns[next * count + activity] === share && heights[next] === below; next++) heights[next] += share;
        if (share) context.rect(column, top + tall * (1 - below - share), next - column, tall * share);
      }
      context.fill();
    }
    if (lane.thread) this.drawSpans(context, visible, x, palette);

    context.strokeStyle = context.fillStyle = palette.text;
    context.lineWidth = 2;
    if (visible.includes(this.picked)) context.strokeRect(x(this.picked.from), top, x(this.picked.to) - x(this.picked.from), tall);
    context.globalAlpha = 0.2;
    if (this.drag) context.fillRect(this.drag[0] * width, 0, (this.drag[1] - this.drag[0]) * width, height);
  }

  // Names each run of segments in one span, where there is room.
  drawSpans(context, segments, x, palette) {
    context.fillStyle = palette.quiet;
    for (let first = 0, last = 0; first < segments.length; first = ++last) {
      const { span } = segments[first];
      while (segments[last + 1] && segments[last + 1].span === span) last++;
      const left = x(segments[first].from), room = x(segments[last].to) - left - 6;
      if (!span || room < 40) continue;
      let text = span.slice(0, room / 4);
      while (context.measureText(text).width > room) text = `${text.slice(0, -2)}…`;
      context.fillRect(left, 2, 1, SPAN_HEIGHT - 2);
      context.fillText(text, left + 4, SPAN_HEIGHT - 3);
    }
  }
}

for (const root of document.querySelectorAll('.own-timeline')) {
  const { from, to } = lanes[root.firstChild.dataset.lane];
  root.prepend(new Timeline(root, { from, to, origin: from }).axis);
}

const threadsRoot = document.getElementById('timeline');
if (threadsRoot) {
  const onZoom = (time) => address.set('threads', { time });
  const timeline = new Timeline(threadsRoot, { from: Number(threadsRoot.dataset.from), to: Number(threadsRoot.dataset.to), origin: 0, onZoom });
  threadsRoot.querySelector('thead .lane').replaceChildren(timeline.axis);
  const button = (text, ariaLabel, onclick) => element('button', { type: 'button', ariaLabel, title: ariaLabel, onclick }, text);
  const tools = threadsRoot.querySelector('.tools') ?? element('div', { className: 'tools' }, element('output'));
  tools.append(
    button('←', 'Earlier', () => timeline.move(-0.5)), button('→', 'Later', () => timeline.move(0.5)),
    button('−', 'Zoom out', () => timeline.zoom(2)), button('+', 'Zoom in', () => timeline.zoom(0.5)),
    button('All', 'Show all', () => timeline.zoomTo(...timeline.whole)));
  threadsRoot.prepend(tools);
  address.listeners.push(() => {
    const range = address.settings.get('time')?.split(',').map(Number);
    timeline.show(...(range?.length === 2 && range.every(Number.isFinite) ? range : timeline.whole));
  });
}
