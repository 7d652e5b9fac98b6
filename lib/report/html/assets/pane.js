// One graph, with its mouse and keyboard controls.
import {Camera} from 'ceras/camera.js';
import {button, counted, html, put, shown, svg} from 'ceras/dom.js';

const DIRECTIONS = {ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0]};
const UNIT_COLOURS = 6;

export const isLayer = (box) => box.kind === 'layer' || box.kind === 'foreign';
export const unitClass = (index) => `unit${index % UNIT_COLOURS}`;

function drawBox(box, id) {
  const [x, y, width, height] = box.place;
  const unit = box.unitIndex >= 0 ? unitClass(box.unitIndex) : box.unit?.startsWith('cpu') && 'cpu';
  const rx = isLayer(box) ? 6 : 13;
  return svg(
    'g',
    {
      id,
      class: ['box', box.kind, box.changed && 'changed', unit].filter(Boolean).join(' '),
      transform: `translate(${x} ${y - height / 2})`,
      role: 'option',
      'aria-label': `${box.type || box.kind} ${shown(box.name)}${box.changed ? ', rewritten' : ''}`,
    },
    svg('title', {}, shown(box.name)),
    svg('rect', {x: -width / 2, width, height, rx}),
    box.lines.map((line, row) => svg('text', {y: 17 + 14 * row, class: row === 0 && 'type'}, line)),
  );
}

function boundsOf(boxes) {
  const edge = (axis, sign) =>
    sign * Math.max(...boxes.map(({place}) => sign * place[axis] + place[axis + 2] / 2));
  return [edge(0, -1), edge(1, -1), edge(0, 1), edge(1, 1)];
}

export class Pane {
  boxes = [];
  /** The box that the arrow keys start from. */
  cursor = null;
  #marks = new Map();

  /** `actions` are select(boxes, how), where how is 'only', 'add' or 'toggle', and cross(). */
  constructor(side, title, actions) {
    Object.assign(this, {side, actions});
    this.drawing = svg('g');
    this.band = svg('rect', {class: 'band'});
    const tip = svg(
      'marker',
      {
        id: `${side}-tip`,
        viewBox: '0 0 8 8',
        refX: 7,
        refY: 4,
        markerWidth: 7,
        markerHeight: 7,
        markerUnits: 'userSpaceOnUse',
        orient: 'auto',
      },
      svg('path', {d: 'M0 0L8 4L0 8z'}),
    );
    this.empty = html('div', {class: 'empty'});
    this.frame = html(
      'div',
      {
        class: 'frame',
        tabindex: 0,
        role: 'listbox',
        'aria-multiselectable': 'true',
        'aria-label': `${title} graph`,
        onkeydown: (event) => this.#key(event),
        onpointerdown: (event) => this.#press(event),
      },
      svg('svg', {role: 'none'}, tip, this.drawing),
    );
    this.count = html('span', {class: 'count'});
    const level = button('', () => this.camera.zoom(1 / this.camera.scale), {
      class: 'level',
      title: 'Actual size',
    });
    this.camera = new Camera(this.frame, this.drawing, () => {
      level.textContent = `${Math.max(1, Math.round(100 * this.camera.scale))}%`;
    });
    this.tools = html(
      'div',
      {class: 'tools'},
      button('−', () => this.camera.zoom(0.8), {'aria-label': 'Zoom out'}),
      level,
      button('+', () => this.camera.zoom(1.25), {'aria-label': 'Zoom in'}),
      button('Fit', () => this.camera.fit()),
    );
    const header = html('header', {}, html('h2', {}, title), this.count, this.tools);
    this.element = html(
      'section',
      {class: 'pane', id: side, 'aria-label': title},
      header,
      this.frame,
      this.empty,
    );
  }

  /** With `keepView`, the graph is the one that is shown already, in other colours. */
  show(graph, keepView = false) {
    this.boxes = graph?.boxes ?? [];
    this.cursor = null;
    this.#marks.clear();
    this.frame.removeAttribute('aria-activedescendant');
    this.frame.hidden = this.tools.hidden = !graph;
    this.empty.hidden = Boolean(graph);
    this.count.textContent = graph
      ? `${counted(this.boxes.filter(isLayer).length, 'layer')} drawn`
      : '';
    this.boxes.forEach((box, index) => {
      Object.assign(box, {pane: this, sources: [], readers: [], arrows: []});
      box.element = drawBox(box, `${this.side}-${index}`);
    });
    const arrows = (graph?.arrows ?? []).map(([from, to, d, captured]) => {
      const arrow = svg('path', {
        d,
        class: captured ? 'arrow captured' : 'arrow',
        'marker-end': `url(#${this.side}-tip)`,
      });
      this.boxes[from].readers.push(this.boxes[to]);
      this.boxes[to].sources.push(this.boxes[from]);
      return arrow;
    });
    put(
      this.drawing,
      arrows,
      this.boxes.map((box) => box.element),
      this.band,
    );
    if (!graph || keepView) return;
    this.camera.size = graph.size;
    this.camera.open(this.boxes[0]?.place[0] ?? 0);
  }

  /** Gives the class `mark` to just these boxes. */
  mark(mark, boxes) {
    const set = (box, on) => {
      box.element.classList.toggle(mark, on);
      if (mark === 'selected') box.element.setAttribute('aria-selected', on);
    };
    for (const box of this.#marks.get(mark) ?? []) set(box, false);
    this.#marks.set(
      mark,
      [...boxes].filter((box) => box.pane === this),
    );
    for (const box of this.#marks.get(mark)) set(box, true);
  }

  moveCursor(box) {
    this.cursor = box;
    this.mark('cursor', [box]);
    this.frame.setAttribute('aria-activedescendant', box.element.id);
  }

  /** All of them if they fit, and otherwise the first. */
  reveal(boxes) {
    if (boxes.length === 0) return;
    const all = boundsOf(boxes);
    const fits = this.camera.holds(all[2] - all[0], all[3] - all[1]);
    this.camera.reveal(...(fits ? all : boundsOf([boxes[0]])));
  }

  /** Up and down follow arrows; left and right go to the nearest box on that side. */
  #neighbour(from, [dx, dy]) {
    const offset = (box, axis) => box.place[axis] - from.place[axis];
    const distance = (box) => Math.abs(offset(box, 0)) + 4 * Math.abs(offset(box, 1));
    const beside = (box) => offset(box, 0) * dx > 1;
    const candidates = dy === 0 ? this.boxes.filter(beside) : dy > 0 ? from.readers : from.sources;
    return [...candidates].sort((a, b) => distance(a) - distance(b))[0];
  }

  #key(event) {
    const direction = DIRECTIONS[event.key];
    const {camera, cursor, actions} = this;
    const page = this.frame.clientHeight * 0.8;
    const go = (box) => box && actions.select([box], event.shiftKey ? 'add' : 'only');
    const action = direction
      ? () =>
          event.ctrlKey
            ? camera.pan(-80 * direction[0], -80 * direction[1])
            : go(cursor ? this.#neighbour(cursor, direction) : this.boxes[0])
      : !event.ctrlKey &&
        {
          '+': () => camera.zoom(1.25),
          '=': () => camera.zoom(1.25),
          '-': () => camera.zoom(0.8),
          0: () => camera.zoom(1 / camera.scale),
          f: () => camera.fit(),
          ' ': () => cursor && actions.select([cursor], 'toggle'),
          Enter: actions.cross,
          Escape: () => actions.select([], 'only'),
          Home: () => go(this.boxes[0]),
          End: () => go(this.boxes.at(-1)),
          PageUp: () => camera.pan(0, page),
          PageDown: () => camera.pan(0, -page),
        }[event.key];
    if (!action || event.altKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  /** A click selects, a drag pans, and a drag with Shift selects all that it touches. */
  #press(down) {
    if (down.button !== 0) return;
    const pressed = this.boxes.find((box) => box.element.contains(down.target));
    const start = this.camera.pointAt(down);
    const listening = new AbortController();
    let last = down;
    let band = null;
    const move = (event) => {
      if (
        last === down &&
        Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) < 4
      )
        return;
      if (down.shiftKey) {
        const [x, y] = this.camera.pointAt(event);
        band = {
          x: Math.min(x, start[0]),
          y: Math.min(y, start[1]),
          width: Math.abs(x - start[0]),
          height: Math.abs(y - start[1]),
        };
        for (const [key, value] of Object.entries(band)) this.band.setAttribute(key, value);
      } else {
        this.camera.pan(event.clientX - last.clientX, event.clientY - last.clientY);
      }
      last = event;
    };
    const touched = (box) => {
      const [left, top, right, bottom] = boundsOf([box]);
      return (
        right > band.x &&
        left < band.x + band.width &&
        bottom > band.y &&
        top < band.y + band.height
      );
    };
    const release = (event) => {
      listening.abort();
      this.band.removeAttribute('width');
      const adds = down.shiftKey || down.ctrlKey || down.metaKey;
      if (band) this.actions.select(this.boxes.filter(touched), 'add');
      if (last !== down || event.type === 'pointercancel') return;
      this.actions.select(pressed ? [pressed] : [], adds ? 'toggle' : 'only');
    };
    const options = {signal: listening.signal};
    addEventListener('pointermove', move, options);
    addEventListener('pointerup', release, options);
    addEventListener('pointercancel', release, options);
  }
}
