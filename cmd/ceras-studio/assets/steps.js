// The list of passes and rule files: which are ticked, and in what order.
import {button, html, put} from 'ceras/dom.js';

export class Steps {
  element = html('ol', {class: 'steps', 'aria-label': 'Passes'});
  #items = [];
  #dragged = null;

  constructor(onchange) {
    this.onchange = onchange;
  }

  /** The ticked ones, in order, as the server takes them. */
  get chosen() {
    return this.#items.filter((item) => item.box.checked).map(({kind, name}) => ({kind, name}));
  }

  /**
   * `kind` is 'pass', 'rules' or 'library'. An entry that is listed already keeps its place.
   * `onedit` gives it an Edit button.
   */
  add({kind, name, label = name, summary}, {ticked = false, first = false, onedit} = {}) {
    let item = this.#items.find((other) => other.kind === kind && other.name === name);
    if (!item) {
      item = {
        kind,
        name,
        box: html('input', {type: 'checkbox', 'aria-label': label, onchange: this.onchange}),
      };
      const mover = (sign, step, word) =>
        button(sign, () => this.#move(item, this.#items.indexOf(item) + step), {
          'aria-label': `Move ${label} ${word}`,
        });
      item.row = html(
        'li',
        {
          draggable: 'true',
          title: summary,
          ondragstart: () => (this.#dragged = item),
          ondragend: () => (this.#dragged = null),
          ondragenter: () => this.#dragged && this.#move(this.#dragged, this.#items.indexOf(item)),
        },
        html(
          'label',
          {},
          item.box,
          html('span', {}, html('b', {}, label), html('small', {}, summary)),
        ),
        html(
          'span',
          {class: 'movers'},
          onedit && button('✎', onedit, {'aria-label': `Edit ${label}`}),
          mover('↑', -1, 'up'),
          mover('↓', 1, 'down'),
        ),
      );
      this.#items.splice(first ? 0 : this.#items.length, 0, item);
      put(
        this.element,
        this.#items.map(({row}) => row),
      );
    }
    if (!ticked) return;
    item.box.checked = true;
    item.row.scrollIntoView({block: 'nearest'});
    this.onchange();
  }

  /** Ticks just these, in this order. */
  restore(chosen) {
    const items = chosen.map(({kind, name}) =>
      this.#items.find((item) => item.kind === kind && item.name === name),
    );
    const places = items.map((item) => this.#items.indexOf(item)).sort((a, b) => a - b);
    places.forEach((place, index) => (this.#items[place] = items[index]));
    for (const item of this.#items) item.box.checked = items.includes(item);
    put(
      this.element,
      this.#items.map(({row}) => row),
    );
  }

  /** The other rows move around it, so that it keeps the focus. */
  #move(item, to) {
    const from = this.#items.indexOf(item);
    if (to < 0 || to >= this.#items.length || to === from) return;
    this.#items.splice(to, 0, ...this.#items.splice(from, 1));
    const rows = this.#items.map(({row}) => row);
    item.row.before(...rows.slice(0, to));
    item.row.after(...rows.slice(to + 1));
    this.onchange();
  }
}
