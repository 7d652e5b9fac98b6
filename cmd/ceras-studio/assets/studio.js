// The studio's page: the viewer, with files, passes and downloads beside it.
import {call, upload} from 'ceras/api.js';
import {Data, isData} from 'ceras/data.js';
import {button, html, note, put} from 'ceras/dom.js';
import {Downloads} from 'ceras/downloads.js';
import {Editor} from 'ceras/editor.js';
import {ModelSettings} from 'ceras/model.js';
import {Runs} from 'ceras/runs.js';
import {Steps} from 'ceras/steps.js';
import {TargetEditor} from 'ceras/target.js';
import {Viewer} from 'ceras/viewer.js';

const POLL_MS = 150;

class Studio {
  viewer = new Viewer('ceras-studio');
  alert = html('div', {class: 'alert', role: 'alert', hidden: true});
  status = html('p', {class: 'note status', role: 'status'});
  progress = html('progress', {hidden: true, 'aria-label': 'Working'});
  files = html('div', {class: 'note'});
  state = {};
  busy = false;

  constructor(catalogue) {
    this.catalogue = catalogue;
    const guard = (action) => (event) => this.attempt(() => action(event));
    const changed = () => this.state.commands && this.tell('The settings have changed; run again.');
    const tick = (label, checked) => {
      const box = html('input', {type: 'checkbox', checked, onchange: changed});
      return Object.assign(box, {row: html('label', {}, box, label)});
    };
    this.steps = new Steps(changed);
    for (const pass of catalogue.passes) this.steps.add(pass);
    this.editor = new Editor(
      this.viewer,
      {
        keep: (...rule) => this.keepRules(...rule),
        has: (name) => this.state.rules.some((file) => file.name === name),
      },
      guard,
    );
    this.data = new Data(this.viewer.tabs.add('Data'), {
      guard,
      changed,
      working: (...job) => this.working(...job),
      tell: (text) => this.tell(text),
      update: (state) => this.update(state),
      reading: () => this.reading(),
    });
    this.model = new ModelSettings(this.viewer, () => {
      changed();
      this.data.refresh();
    });
    const useTarget = async (name, text) => {
      this.show(await call('target', {name, text}));
      this.tell(`${name} is the target; press Run.`);
    };
    this.target = new TargetEditor(this.viewer.tabs.add('Target'), catalogue.targets, useTarget, guard);
    this.runs = new Runs(
      this.viewer.tabs.add('Runs'),
      {
        explore: (question) => this.explore(question),
        select: (run) => this.select(run),
        clear: async () => this.show(await call('clear')),
      },
      guard,
    );
    this.arithmetic = html(
      'select',
      {'aria-label': 'Arithmetic', onchange: changed},
      html('option', {value: ''}, 'Keep floats'),
      html('option', {value: 'target'}, "Quantize to the target's"),
      catalogue.arithmetics.map((value) => html('option', {value}, `Quantize to ${value}`)),
      html('option', {value: 'file'}, 'Quantize to your file'),
    );
    this.downloads = new Downloads(guard, (text) => this.tell(text));
    this.options = {
      verify: tick('Verify the result', true),
      recover: tick('Recover from approximations', false),
      fit: tick('Fit to the target', false),
      allowApproximate: tick('… also by approximate rules', false),
    };
    this.shapes = html('input', {
      type: 'text',
      placeholder: 'Input size, as in 1x3x224x224',
      'aria-label': 'Input shapes',
      oninput: changed,
      onchange: () => this.data.refresh(),
    });
    this.runButton = button(
      'Run',
      guard(() => (this.busy ? call('cancel') : this.run('run'))),
      {class: 'primary', title: 'Ctrl+Enter'},
    );

    const picker = html('input', {
      type: 'file',
      multiple: true,
      hidden: true,
      onchange: guard(async () => {
        const files = [...picker.files];
        picker.value = '';
        await this.open(files);
      }),
    });
    const library = html(
      'select',
      {'aria-label': 'Library rule'},
      html('option', {value: ''}, 'Library rule…'),
      catalogue.library.map(({name, summary}) => html('option', {title: summary}, name)),
    );
    const addFromLibrary = () =>
      library.value && this.steps.add(catalogue.library[library.selectedIndex - 1], {ticked: true});
    const side = html(
      'nav',
      {'aria-label': 'Controls'},
      html(
        'section',
        {},
        button('Open model, rules or target…', () => picker.click()),
        picker,
        this.files,
      ),
      html(
        'section',
        {class: 'passes'},
        html('h2', {}, 'Passes, in order'),
        this.steps.element,
        html(
          'div',
          {class: 'row'},
          library,
          button('Add', addFromLibrary, {'aria-label': 'Add library rule'}),
        ),
      ),
      html(
        'section',
        {},
        html(
          'div',
          {class: 'row'},
          this.arithmetic,
          button('Data…', () => this.viewer.tabs.open('Data'), {'aria-label': 'Choose data'}),
        ),
        Object.values(this.options).map((box) => box.row),
        this.shapes,
        this.runButton,
        this.progress,
        this.status,
      ),
      this.downloads.element,
    );
    put(
      this.viewer.before.empty,
      html('h3', {}, 'Drop a model here'),
      note(
        `ONNX, Keras, TFLite or Ceras JSON, with its weights file if it has one. Up to ${catalogue.uploadLimit / 2 ** 30} GiB at a time.`,
      ),
    );
    put(this.viewer.after.empty, note('Tick passes on the left, and press Run.'));
    document.body.append(this.viewer.bar, this.alert, side, this.viewer.main);

    addEventListener('dragover', (event) => event.preventDefault());
    addEventListener('drop', (event) => {
      event.preventDefault();
      this.attempt(() => this.open([...event.dataTransfer.files]));
    });
    addEventListener('keydown', (event) => {
      if (event.key === 'Enter' && (event.ctrlKey || event.metaKey) && !this.busy)
        this.runButton.click();
    });
    this.show({rules: [], operators: [], data: {}});
  }

  /** A share in the text moves the bar. */
  tell(text) {
    this.status.textContent = this.status.title = text;
    const share = text.match(/: (\d+)%/);
    if (share) this.progress.value = share[1] / 100;
    else this.progress.removeAttribute('value');
  }

  /** The settings that decide what the model's inputs get. */
  reading() {
    return {
      shapes: this.shapes.value.split(/\s+/).filter(Boolean),
      images: this.data.settings,
      model: this.model.settings,
    };
  }

  /** An error is shown, and leaves the rest as it was. */
  async attempt(action) {
    this.alert.hidden = true;
    try {
      await action();
    } catch (error) {
      this.tell('');
      put(
        this.alert,
        html('pre', {}, error.message),
        button('Dismiss', () => (this.alert.hidden = true)),
      );
      this.alert.hidden = false;
    }
  }

  async working(activity, action) {
    if (this.busy) throw new Error('Wait for the work at hand, or stop it.');
    this.busy = true;
    this.progress.hidden = false;
    this.tell(activity);
    try {
      return await action();
    } finally {
      this.busy = false;
      this.progress.hidden = true;
    }
  }

  async resume() {
    const state = await this.working('Loading…', () => call('state'));
    this.show(state);
    this.tell('');
    if (!state.request) return;
    for (const step of state.request.steps) {
      if (step.kind === 'library')
        this.steps.add(this.catalogue.library.find(({name}) => name === step.name));
    }
    this.steps.restore(state.request.steps);
    for (const [key, box] of Object.entries(this.options)) box.checked = state.request[key];
    this.shapes.value = state.request.shapes.join(' ');
    this.model.settings = state.request.model ?? {};
    this.arithmetic.value = state.request.arithmetic ?? '';
    this.data.settings = state.request.images ?? {};
  }

  async open(files) {
    if (files.length === 0) return;
    if (files.every(isData)) {
      this.viewer.tabs.open('Data');
      throw new Error('Choose images and arrays in the Data tab, for calibration or as samples.');
    }
    const limit = this.catalogue.uploadLimit;
    if (files.reduce((sum, file) => sum + file.size, 0) > limit) {
      throw new Error(
        `Uploads are limited to ${limit / 2 ** 30} GiB. Name a larger model on the command line.`,
      );
    }
    const state = await this.working(`Opening ${files[0].name}…`, async () => {
      for (const file of files) await upload(file);
      return call('open', {files: files.map((file) => file.name)});
    });
    this.show(state);
    this.tell(`Opened ${files.map((file) => file.name).join(', ')}.`);
  }

  async select(run) {
    const state = await this.working('Loading…', () => call('select', {run}));
    this.viewer.tabs.open('Summary');
    this.show(state);
    this.tell(`This is run ${run}.${state.outdated ? ' Its command needs the files as they were.' : ''}`);
  }

  async explore(question) {
    await this.run('explore', question);
    this.viewer.tabs.open('Runs');
  }

  async run(action, question = {}) {
    if (this.busy) throw new Error('Wait for the work at hand, or stop it.');
    const request = {
      steps: this.steps.chosen,
      arithmetic: this.arithmetic.value,
      ...this.reading(),
      ...question,
    };
    for (const [key, box] of Object.entries(this.options))
      request[key] = box.checked && !box.row.hidden;
    const start = performance.now();
    const elapsed = () => `${((performance.now() - start) / 1000).toFixed(1)} s`;
    const poll = setInterval(async () => {
      const {activity} = await call('progress').catch(() => ({}));
      if (this.busy && activity) this.tell(`${elapsed()}: ${activity}`);
    }, POLL_MS);
    this.runButton.textContent = 'Stop';
    try {
      const state = await this.working('Running…', () => call(action, request));
      if (state.cancelled) this.runs.show(state.runs);
      else this.show(state);
      this.tell(state.cancelled ? 'Stopped.' : `Done in ${elapsed()}.`);
      if (action === 'run' && state.view?.report.failure) throw new Error(state.view.report.failure);
    } finally {
      clearInterval(poll);
      this.runButton.textContent = 'Run';
    }
  }

  async keepRules(name, text, first) {
    this.update(await call('rules', {name, text}));
    this.listRules(name, {ticked: true, first});
    this.tell(`${name} is among the passes; press Run.`);
  }

  listRules(name, how) {
    const onedit = () =>
      this.editor.edit(name, this.state.rules.find((file) => file.name === name).text);
    this.steps.add({kind: 'rules', name, summary: 'Your rule file'}, {...how, onedit});
  }

  /** For a change that leaves the graphs as they are. */
  update(state) {
    this.state = state;
    this.downloads.offer(state.commands, state.run);
    this.runs.show(state.runs);
    this.options.recover.row.hidden = !state.data.calibration;
    for (const [value, given] of [
      ['target', state.target],
      ['file', state.data.arithmetic],
    ]) {
      this.arithmetic.querySelector(`[value=${value}]`).hidden = !given;
      if (!given && this.arithmetic.value === value) this.arithmetic.value = '';
    }
  }

  show(state) {
    const known = new Set(this.state.rules?.map(({name}) => name));
    const {view} = state;
    const isNew = state.source !== this.state.source;
    const sameLayout = !isNew && String(view?.before.size) === String(this.state.view?.before.size);
    this.state = state;
    for (const {name} of state.rules) this.listRules(name, {ticked: !known.has(name)});
    const listed = (kind, name) => {
      const remove = async () => {
        this.show(await call('remove', {name}));
        this.tell(`Removed ${name}.`);
      };
      return html(
        'p',
        {},
        `${kind}: ${name} `,
        button('Remove', () => this.attempt(remove), {class: 'link'}),
      );
    };
    put(
      this.files,
      state.operators.map((name) => listed('Operators', name)),
      state.target && listed('Target', state.target),
    );
    this.options.fit.row.hidden = this.options.allowApproximate.row.hidden = !state.target;
    if (isNew) [this.shapes.value, this.model.settings] = ['', {}];
    this.shapes.hidden = !view;
    this.shapes.title = `The model takes ${state.input}.`;
    this.target.show(state.target, state.targetText);
    this.runButton.disabled = !view;
    this.update(state);
    this.viewer.show(view, sameLayout);
    this.data.show(state.data, Boolean(view));
    this.editor.refresh();
  }
}

export function start(catalogue) {
  const studio = new Studio(catalogue);
  studio.attempt(() => studio.resume());
}
