// The rule editor: a draft from the selection, and matches and errors while typing.
import {call, saveAs} from 'ceras/api.js';
import {button, counted, html, note, put, shown} from 'ceras/dom.js';
import {isLayer} from 'ceras/pane.js';

const TAB = 'Rule editor';
const PAUSE_MS = 200;

/** The offset in `text` that a message is about, or -1. */
function spotOf(message, text) {
  const inRule = Math.max(0, text.indexOf(JSON.stringify(message.match(/rule '(.*?)':/)?.[1])));
  const find = (part) => Math.max(text.indexOf(part, inRule), text.indexOf(part));
  const caret = message.match(/\n {2}(.*)\n {2}( *)\^$/);
  const position = message.match(/line (\d+), column (\d+)/);
  if (caret) {
    const at = find(JSON.stringify(caret[1]));
    return at < 0 ? -1 : at + JSON.stringify(caret[1].slice(0, caret[2].length)).length - 1;
  }
  if (position) {
    const above = text.split('\n').slice(0, position[1] - 1);
    return above.reduce((at, line) => at + line.length + 1, position[2] - 1);
  }
  const keys = [...message.split('; did you mean')[0].matchAll(/'(.*?)'/g)].map((quoted) =>
    find(`"${quoted[1]}"`),
  );
  return keys.findLast((at) => at >= 0) ?? -1;
}

export class Editor {
  #timer = 0;
  #edition = 0;

  /**
   * `files` has keep(name, text, first), which adds a rule file to the passes, and has(name).
   * `guard` reports what fails.
   */
  constructor(viewer, files, guard) {
    Object.assign(this, {viewer, files});
    this.backdrop = html('pre', {'aria-hidden': 'true'});
    this.text = html('textarea', {
      'aria-label': 'Rule file',
      spellcheck: 'false',
      'aria-describedby': 'rule-verdict',
      placeholder: 'Select layers with Shift+click and draft a rule from them, or write one here.',
      oninput: () => this.#changed(),
      onscroll: () => (this.backdrop.scrollTop = this.text.scrollTop),
    });
    this.side = html(
      'select',
      {'aria-label': 'Match against', onchange: () => this.refresh()},
      html('option', {value: 'before'}, 'Match in Before'),
      html('option', {value: 'after'}, 'Match in After'),
    );
    this.name = html('input', {type: 'text', value: 'my-rules.json', 'aria-label': 'File name'});
    this.verdict = html('div', {id: 'rule-verdict', role: 'status'});
    this.draft = button(
      'Draft from selection',
      guard(() => this.#draft()),
    );
    const use = () => {
      // A name that a browser saves as it is, so that the command finds the file.
      const stem = this.name.value
        .replace(/\.json$/, '')
        .replace(/[^\p{L}\p{N}_.-]+/gu, '_')
        .replace(/^\.+/, '');
      this.name.value = `${stem || 'rules'}.json`;
      return files.keep(this.name.value, this.text.value, this.side.value === 'before');
    };
    const save = async () => {
      await use();
      saveAs(
        this.name.value,
        URL.createObjectURL(new Blob([this.text.value], {type: 'application/json'})),
      );
    };
    this.finishers = [button('Add to passes', guard(use)), button('Save rule file', guard(save))];
    const panel = viewer.tabs.add(TAB);
    panel.classList.add('editor');
    put(
      panel,
      html('div', {class: 'row'}, this.draft, this.side),
      html('div', {class: 'source'}, this.backdrop, this.text),
      this.verdict,
      html('div', {class: 'row'}, this.name, this.finishers),
    );
    viewer.addEventListener('select', () => (this.draft.disabled = this.#selected().length === 0));
  }

  edit(name, text) {
    this.name.value = name;
    this.viewer.tabs.open(TAB);
    this.text.focus();
    // As an edit, so that Undo brings back what was there.
    this.text.select();
    if (!document.execCommand('insertText', false, text)) this.text.value = text;
    this.text.setSelectionRange(0, 0);
    this.text.scrollTop = 0;
    this.#changed();
  }

  /** Call when the graphs have changed. */
  refresh() {
    this.side.options[1].disabled = this.viewer.after.boxes.length === 0;
    if (this.side.options[1].disabled) this.side.value = 'before';
    this.#changed();
  }

  #selected() {
    return [...this.viewer.selection].filter(isLayer);
  }

  async #draft() {
    const boxes = this.#selected();
    this.side.value = boxes[0].pane.side;
    const {name, text} = await call('draft', {
      side: this.side.value,
      layers: boxes.map((box) => box.name),
    });
    let file = `${name}.json`;
    for (let copy = 2; this.files.has(file); ++copy) file = `${name}-${copy}.json`;
    this.edit(file, text);
  }

  #changed() {
    const edition = ++this.#edition;
    const text = this.text.value;
    put(this.backdrop);
    clearTimeout(this.#timer);
    if (!text.trim()) return this.#show({rules: []}, text);
    this.#timer = setTimeout(async () => {
      const result = await call('check', {side: this.side.value, text}).catch((error) => ({
        error: error.message,
      }));
      if (edition === this.#edition) this.#show(result, text);
    }, PAUSE_MS);
  }

  #show({error, rules = []}, text) {
    const pane = this.viewer[this.side.value];
    const layers = new Map(pane.boxes.filter(isLayer).map((box) => [shown(box.name), box]));
    const boxesOf = (site) => site.map((name) => layers.get(shown(name))).filter(Boolean);
    const matched = rules.flatMap((rule) => rule.matches.flatMap(boxesOf));
    for (const each of this.viewer.panes) each.mark('matched', matched);
    this.text.setAttribute('aria-invalid', Boolean(error));
    for (const finisher of this.finishers) finisher.disabled = rules.length === 0;

    const spot = error ? Math.min(spotOf(error, text), text.trimEnd().length - 1) : -1;
    if (spot >= 0) {
      const [word] = text.slice(spot).match(/^"?\w+"?|^[^]/);
      put(
        this.backdrop,
        text.slice(0, spot),
        html('mark', {}, word),
        text.slice(spot + word.length),
        '\n',
      );
      this.backdrop.scrollTop = this.text.scrollTop;
    }
    const describe = (rule) => {
      let next = 0;
      const visit = () => pane.reveal(boxesOf(rule.matches[next++ % rule.matches.length]));
      const count = counted(rule.matches.length, 'match', 'matches');
      return [
        html(
          'p',
          {},
          html('b', {}, rule.name),
          ': ',
          rule.matches.length > 0
            ? button(count, visit, {class: 'link', title: 'Show the next'})
            : count,
        ),
        rule.problem && note(rule.problem),
      ];
    };
    put(
      this.verdict,
      error
        ? html('p', {class: 'bad'}, spot >= 0 ? error.split('\n')[0] : error)
        : rules.map(describe),
    );
  }
}
