// Builds elements. Text only ever becomes text nodes, so a name from a model is never markup.

function fill(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith('on')) element.addEventListener(key.slice(2), value);
    else if (value === true) element.setAttribute(key, '');
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  return put(element, children);
}

/** Replaces the children. Lists are flattened, and empty entries dropped. */
export function put(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child);
  }
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

export const button = (label, onclick, attributes = {}) =>
  html('button', {type: 'button', onclick, ...attributes}, label);

export const section = (title, ...children) => html('section', {}, html('h3', {}, title), children);

export const note = (...text) => html('p', {class: 'note'}, text);

/** The first cell of a row is its heading. `kind` is the table's class. */
export function table(head, rows, kind = 'figures') {
  const row = ([first, ...rest]) =>
    html(
      'tr',
      {},
      html('th', {scope: 'row'}, first),
      rest.map((cell) => html('td', {}, cell)),
    );
  return html(
    'table',
    {class: kind},
    head &&
      html(
        'thead',
        {},
        html(
          'tr',
          {},
          head.map((cell) => html('th', {scope: 'col'}, cell)),
        ),
      ),
    html('tbody', {}, rows.map(row)),
  );
}

export const number = (value) => value.toLocaleString('en-US');

export const counted = (count, noun, plural = `${noun}s`) =>
  `${number(count)} ${count === 1 ? noun : plural}`;

/** The data spells text that is not UTF-8 as {base64}. */
export const shown = (name) => (typeof name === 'string' ? name : escape(atob(name.base64)));
