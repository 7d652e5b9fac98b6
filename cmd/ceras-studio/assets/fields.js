// Labelled fields whose values go to the server under their names.
import {html} from 'ceras/dom.js';

export class Fields {
  #fields = new Map();

  constructor(onchange) {
    this.onchange = onchange;
  }

  /** Each of these three returns its row. */
  text(name, label, placeholder) {
    return this.#add(name, label, html('input', {type: 'text', placeholder}));
  }

  tick(name, label) {
    return this.#add(name, label, html('input', {type: 'checkbox'}));
  }

  /** An option is a value, or a value and its label. The empty value gives no setting. */
  choice(name, label, ...options) {
    const option = (entry) => {
      const [value, text] = Array.isArray(entry) ? entry : [entry, entry];
      return html('option', {value}, text);
    };
    return this.#add(name, label, html('select', {}, options.map(option)));
  }

  /** Only those that are filled in. */
  get values() {
    const entries = [...this.#fields].map(([name, field]) => [
      name,
      field.type === 'checkbox' ? field.checked : field.value.trim(),
    ]);
    return Object.fromEntries(entries.filter(([, value]) => value));
  }

  set values(values) {
    for (const [name, field] of this.#fields) {
      if (field.type === 'checkbox') field.checked = Boolean(values[name]);
      else field.value = values[name] ?? '';
    }
  }

  #add(name, label, field) {
    field.addEventListener('change', this.onchange);
    this.#fields.set(name, field);
    return html('label', {}, html('span', {}, label), field);
  }
}

export const rows = (...fields) => html('div', {class: 'fields'}, fields);
