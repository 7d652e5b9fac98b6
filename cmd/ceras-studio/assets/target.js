// The target editor: a circuit's description, which is checked while it is typed.
import {call, saveAs} from 'ceras/api.js';
import {button, counted, html, note, put} from 'ceras/dom.js';

const PAUSE_MS = 200;

export class TargetEditor {
  #timer = 0;
  #edition = 0;
  /** The text of the target that is in use. */
  #used = '';

  /** `examples` has texts by name. `use(name, text)` makes it the target. */
  constructor(panel, examples, use, guard) {
    this.text = html('textarea', {
      'aria-label': 'Target file',
      spellcheck: 'false',
      placeholder: 'Begin with an example, open a target file, or describe your circuit here.',
      oninput: () => this.#check(),
    });
    this.name = html('input', {type: 'text', value: 'target.json', 'aria-label': 'Target name'});
    this.verdict = html('div', {role: 'status'});
    const takeExample = () => {
      const text = examples[list.value];
      list.value = '';
      this.text.focus();
      // As an edit, so that Undo brings back what was there.
      this.text.select();
      document.execCommand('insertText', false, text);
      this.text.setSelectionRange(0, 0);
      this.text.scrollTop = 0;
    };
    const list = html(
      'select',
      {'aria-label': 'Example target', onchange: takeExample},
      html('option', {value: ''}, 'Begin with an example…'),
      Object.keys(examples).map((name) => html('option', {}, name)),
    );
    const apply = async () => {
      // A name that a browser saves as it is, so that the command finds the file.
      const stem = this.name.value.replace(/\.json$/, '').replace(/[^\p{L}\p{N}_-]+/gu, '_');
      this.name.value = `${stem || 'target'}.json`;
      await use(this.name.value, this.text.value);
    };
    const save = async () => {
      await apply();
      saveAs(this.name.value, URL.createObjectURL(new Blob([this.text.value])));
    };
    this.finishers = [button('Use as target', guard(apply)), button('Save target', guard(save))];
    panel.classList.add('editor', 'tall');
    put(
      panel,
      html('div', {class: 'row'}, list),
      html('div', {class: 'source'}, this.text),
      this.verdict,
      html('div', {class: 'row'}, this.name, this.finishers),
    );
    this.#check();
  }

  /** Edits that are not in use yet stay, unless another target has been opened. */
  show(name, text) {
    if (!text || text === this.#used) return;
    this.text.value = this.#used = text;
    this.name.value = name.split('/').at(-1);
    this.#check();
  }

  #check() {
    const edition = ++this.#edition;
    const text = this.text.value;
    clearTimeout(this.#timer);
    if (!text.trim()) return this.#show({});
    this.#timer = setTimeout(async () => {
      const result = await call('target', {text}).catch(({message}) => ({error: message}));
      if (edition === this.#edition) this.#show(result);
    }, PAUSE_MS);
  }

  #show({error, units, timed, warnings = []}) {
    this.text.setAttribute('aria-invalid', Boolean(error));
    for (const finisher of this.finishers) finisher.disabled = units === undefined;
    put(
      this.verdict,
      error && html('p', {class: 'bad'}, error.replace(/^target: /, '')),
      units !== undefined && html('p', {class: 'good'}, `It has ${counted(units, 'unit')}.`),
      timed === false && note("For a time, give clock_mhz and a unit's macs_per_cycle."),
      warnings.map((text) => html('p', {class: 'caution'}, text)),
    );
  }
}
