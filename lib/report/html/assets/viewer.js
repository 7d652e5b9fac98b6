// Before and after side by side, with search, a selection that spans both, and the detail tabs.
import {ERROR_LEVELS, accuracy, cautionAbout, headline, markLevels} from 'ceras/accuracy.js';
import {button, html, note, number, put, shown} from 'ceras/dom.js';
import {guide, inspect} from 'ceras/inspector.js';
import {Pane, isLayer} from 'ceras/pane.js';
import {placement, summary} from 'ceras/summary.js';
import {timing} from 'ceras/timeline.js';
import {Tabs} from 'ceras/tabs.js';
import {VERDICTS, verification} from 'ceras/verification.js';

/** Ties each box to those that it came from or went to. */
function relate(before, after) {
  const key = (box, name) => `${isLayer(box) ? 'layer' : box.kind} ${shown(name)}`;
  const sources = new Map(before.map((box) => [key(box, box.name), box]));
  for (const box of [...before, ...after]) box.related = [];
  for (const box of after) {
    for (const name of box.origins.length > 0 ? box.origins : [box.name]) {
      const source = sources.get(key(box, name));
      source?.related.push(box);
      if (source) box.related.push(source);
    }
    box.related.sort((a, b) => a.place[1] - b.place[1]);
  }
}

export class Viewer extends EventTarget {
  /** The selected boxes, all of one pane. A 'select' event follows each change. */
  selection = new Set();
  tabs = new Tabs();
  #found = [];
  #foundAt = -1;

  constructor(product) {
    super();
    const actions = {select: (boxes, how) => this.select(boxes, how), cross: () => this.#cross()};
    this.before = new Pane('before', 'Before', actions);
    this.after = new Pane('after', 'After', actions);
    this.panes = [this.before, this.after];
    this.product = product;
    this.title = html('span', {class: 'model'});
    this.verdict = html('span', {class: 'verdict', role: 'status'});
    this.hits = html('span', {class: 'hits', role: 'status'});
    this.search = html('input', {
      type: 'search',
      placeholder: 'Find a layer or type',
      'aria-label': 'Search',
      oninput: () => this.#find(),
      onkeydown: (event) => this.#searchKey(event),
    });
    const legend = html(
      'span',
      {class: 'legend'},
      html('i', {class: 'swatch changed'}),
      'rewritten',
      html('i', {class: 'swatch related'}),
      'came from or went to',
    );
    this.byError = html('input', {type: 'checkbox', onchange: () => this.#colour()});
    this.errorKey = html(
      'label',
      {class: 'key', title: 'From least to most'},
      this.byError,
      'Added error',
      html(
        'span',
        {},
        ERROR_LEVELS.map((level) => html('i', {class: `swatch error${level}`})),
      ),
    );
    this.after.tools.prepend(this.errorKey);
    this.bar = html(
      'header',
      {class: 'bar'},
      html('h1', {}, product),
      this.title,
      this.verdict,
      legend,
      this.hits,
      this.search,
    );
    this.main = html('main', {}, this.before.element, this.after.element, this.tabs.element);
    this.panels = Object.fromEntries(
      ['Summary', 'Accuracy', 'Inspector', 'Verification', 'Placement'].map((name) => [
        name,
        this.tabs.add(name),
      ]),
    );
    addEventListener('keydown', (event) => {
      if (
        event.key !== '/' ||
        event.target.matches('input[type=text], input[type=search], textarea')
      )
        return;
      event.preventDefault();
      this.search.focus();
      this.search.select();
    });
  }

  /** `view` may be null. With `sameSource`, the left side stays where it is. */
  show(view, sameSource = false) {
    const report = (this.report = view?.report);
    this.before.show(view?.before, sameSource);
    this.after.show(view?.after);
    relate(this.before.boxes, this.after.boxes);
    markLevels(this.after.boxes);
    this.byError.checked = this.after.boxes.some((box) => box.error?.added > 0);
    this.errorKey.hidden = !this.byError.checked;
    this.#colour();
    this.title.textContent = view?.title ?? '';
    document.title = view ? `${view.title} – ${this.product}` : this.product;
    const verdict = report?.failure ? 'A check failed' : VERDICTS[report?.verification?.status];
    const change =
      view?.after && `${number(report.before.layers)} → ${number(report.after.layers)} layers`;
    const caution = cautionAbout(report);
    put(
      this.verdict,
      headline(report) && html('b', {class: 'accuracy'}, headline(report)),
      change,
      verdict && html('b', {class: report.failure ? 'bad' : !caution?.grave && 'good'}, verdict),
      caution && html('b', {class: 'caution'}, caution.text),
    );

    const link = (name) => this.#link(this.#layerNamed(name), shown(name));
    const select = (name) => this.select([this.#layerNamed(name)].filter(Boolean), 'only', false);
    const positionOf = (name) => this.#layerNamed(name, [this.before])?.place[1] ?? Infinity;
    const nothing = () => note('No model is open.');
    put(this.panels.Summary, report ? summary(report, Boolean(view.after), link) : nothing());
    put(this.panels.Accuracy, report ? accuracy(view, this.after.boxes, {link, select}) : nothing());
    put(
      this.panels.Verification,
      report ? verification(report, {link, select, positionOf}) : nothing(),
    );
    put(
      this.panels.Placement,
      report ? [timing(view, {link, select}), placement(report, this.after.boxes, link)] : nothing(),
    );
    if (report?.accuracy || this.byError.checked) this.tabs.open('Accuracy');
    if (report?.failure && !report.accuracy && !report.loss) this.tabs.open('Verification');
    this.select([], 'only');
    this.#find(false);
  }

  /** `how` is 'only', 'add' or 'toggle'. */
  select(boxes, how, opensInspector = true) {
    const [first] = this.selection;
    if (how === 'only' || (boxes.length > 0 && boxes[0].pane !== first?.pane))
      this.selection.clear();
    for (const box of boxes) {
      if (how !== 'toggle' || !this.selection.delete(box)) this.selection.add(box);
    }
    const related = [...this.selection].flatMap((box) => box.related);
    for (const pane of this.panes) {
      pane.mark('selected', this.selection);
      pane.mark('related', related);
    }
    const box = boxes.at(-1) ?? [...this.selection].at(-1);
    const link = (other) => this.#link(other, `${other.type} ${shown(other.name)}`, true);
    put(this.panels.Inspector, box ? inspect(box, box.related, this.report, link) : guide());
    if (box) {
      box.pane.moveCursor(box);
      box.pane.reveal([box]);
      const counterparts = this.#nearestCounterparts(box);
      counterparts[0]?.pane.reveal(counterparts);
      // A tab that was added from outside may be working on the selection.
      if (opensInspector && this.tabs.current in this.panels) this.tabs.open('Inspector');
    }
    this.dispatchEvent(new Event('select'));
  }

  #colour() {
    this.after.element.classList.toggle('by-error', this.byError.checked);
  }

  /** A removed layer has none of its own, so those of a layer above it stand in. */
  #nearestCounterparts(box) {
    while (box && box.related.length === 0) box = box.sources[0];
    return box?.related ?? [];
  }

  #cross() {
    const [box] = [...this.selection].slice(-1);
    const counterparts = this.#nearestCounterparts(box);
    this.select(counterparts, counterparts.length > 0 ? 'only' : 'add');
    counterparts[0]?.pane.frame.focus();
  }

  #layerNamed(name, panes = [this.after, this.before]) {
    const text = shown(name);
    for (const pane of panes) {
      const box = pane.boxes.find(
        (candidate) => isLayer(candidate) && shown(candidate.name) === text,
      );
      if (box) return box;
    }
    return null;
  }

  #link(box, label, takesFocus = false) {
    const follow = () => {
      this.select([box], 'only', false);
      if (takesFocus) box.pane.frame.focus();
    };
    return box ? button(label, follow, {class: 'link'}) : label;
  }

  #find(jumps = true) {
    const wanted = this.search.value.trim().toLowerCase();
    const has = (box) =>
      [shown(box.name), ...box.lines].some((text) => text.toLowerCase().includes(wanted));
    this.#found = wanted ? this.panes.flatMap((pane) => pane.boxes.filter(has)) : [];
    for (const pane of this.panes) pane.mark('found', this.#found);
    this.#foundAt = -1;
    this.hits.textContent = wanted ? `${this.#found.length} found` : '';
    if (jumps) this.#step(1);
  }

  #step(step) {
    const count = this.#found.length;
    if (count === 0) return;
    this.#foundAt = (this.#foundAt + step + count) % count;
    this.hits.textContent = `${this.#foundAt + 1} of ${count}`;
    this.select([this.#found[this.#foundAt]], 'only');
  }

  #searchKey(event) {
    if (event.key === 'Enter') this.#step(event.shiftKey ? -1 : 1);
    if (event.key !== 'ArrowDown') return;
    event.preventDefault();
    (this.#found[this.#foundAt]?.pane ?? this.before).frame.focus();
  }
}
