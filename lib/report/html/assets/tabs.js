// A row of tabs, with one panel shown at a time.
import {button, html} from 'ceras/dom.js';

export class Tabs {
  #tabs = new Map();
  list = html('div', {role: 'tablist', onkeydown: (event) => this.#key(event)});
  element = html('aside', {class: 'details', 'aria-label': 'Details'}, this.list);

  /** Returns the panel. */
  add(name) {
    const id = `panel-${this.#tabs.size}`;
    const tab = button(name, () => this.open(name), {role: 'tab', 'aria-controls': id});
    const panel = html('div', {id, role: 'tabpanel', tabindex: 0, 'aria-label': name});
    this.#tabs.set(name, {tab, panel});
    this.list.append(tab);
    this.element.append(panel);
    this.open(this.current ?? name);
    return panel;
  }

  open(name) {
    this.current = name;
    for (const [key, {tab, panel}] of this.#tabs) {
      tab.setAttribute('aria-selected', key === name);
      tab.tabIndex = key === name ? 0 : -1;
      panel.hidden = key !== name;
    }
  }

  #key(event) {
    const step = {ArrowLeft: -1, ArrowRight: 1}[event.key];
    if (!step) return;
    const names = [...this.#tabs.keys()];
    this.open(names.at((names.indexOf(this.current) + step) % names.length));
    this.#tabs.get(this.current).tab.focus();
  }
}
