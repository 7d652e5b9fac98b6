// The Data tab: what to learn from and to measure on, and what the model sees of it.
import {picture} from 'ceras/accuracy.js';
import {call, upload} from 'ceras/api.js';
import {button, counted, html, note, put, section} from 'ceras/dom.js';
import {Fields, rows} from 'ceras/fields.js';

const SETS = {
  calibration: ['Calibration', 'A hundred images or more to learn from. They need no labels.'],
  samples: ['Samples', 'Other images, to measure on. Sub-folders give their classes.'],
};
const AT_ONCE = 4;

const isImage = (file) => /\.(jpe?g|png|webp|bmp|p[gp]m)$/i.test(file.name);
export const isData = (file) => isImage(file) || /\.np[yz]$/i.test(file.name);

/** One array as it is, and images as a folder. Returns the name that the server knows it by. */
async function send(role, files, tell) {
  const alone = files.length === 1 && !isImage(files[0]);
  const folderOf = ({webkitRelativePath: path}) =>
    path ? path.slice(0, path.lastIndexOf('/')) : alone ? '' : role;
  let next = 0;
  const work = async () => {
    while (next < files.length) {
      const file = files[next++];
      tell(`Uploading: ${Math.round((100 * next) / files.length)}%`);
      await upload(file, folderOf(file));
    }
  };
  const outcomes = await Promise.allSettled(Array.from({length: AT_ONCE}, work));
  const failure = outcomes.find(({status}) => status === 'rejected');
  if (failure) throw failure.reason;
  return folderOf(files[0]).split('/')[0] || files[0].name;
}

export class Data {
  #given = {};
  #hasModel = false;
  #round = 0;

  /** `studio` has guard, working, tell, update, changed and reading. */
  constructor(panel, studio) {
    this.studio = studio;
    const onchange = () => {
      studio.changed();
      this.refresh();
    };
    const fields = (this.fields = new Fields(onchange));
    const oneOf = (name, label, ...names) => fields.choice(name, label, ['', 'default'], ...names);
    const preprocessing = rows(
      fields.choice('preprocess', 'Preset', ['', 'none'], ['imagenet', 'ImageNet'], ['yolo', 'YOLO']),
      oneOf('resize', 'Resize', 'crop', 'pad', 'stretch'),
      fields.text('crop-fraction', 'Crop keeps', '0.875'),
      oneOf('interpolation', 'Interpolation', 'bilinear', 'bicubic', 'opencv'),
      fields.choice('pixel-range', 'Pixels', ['', '0 to 1'], ['255', '0 to 255']),
      fields.text('mean', 'Mean', '0.485,0.456,0.406'),
      fields.text('std', 'Deviation', '0.229,0.224,0.225'),
      fields.text('image-size', 'Size', '480x640, if the model takes any'),
      fields.tick('bgr', 'Blue first'),
    );
    this.views = {calibration: html('div'), samples: html('div')};
    this.names = Object.fromEntries(
      ['calibration', 'samples', 'labels', 'arithmetic'].map((role) => [role, html('p')]),
    );
    const set = ([role, [title]]) =>
      section(
        title,
        html(
          'div',
          {class: 'choices'},
          this.#chooser(role, 'Folder…', `${title} folder`, {webkitdirectory: true}),
          this.#chooser(role, 'Images or array…', `${title} files`, {multiple: true}),
          role === 'samples' && this.#chooser('labels', 'Labels…', 'Labels file'),
        ),
        this.names[role],
        role === 'samples' && this.names.labels,
        this.views[role],
      );
    put(
      panel,
      Object.entries(SETS).map(set),
      section(
        'How images become inputs',
        preprocessing,
        html('div', {class: 'choices'}, this.#chooser('arithmetic', 'Arithmetic file…', 'Arithmetic file')),
        this.names.arithmetic,
      ),
    );
  }

  /** By their flags. */
  get settings() {
    return this.fields.values;
  }

  set settings(values) {
    this.fields.values = values;
    this.refresh();
  }

  /** `given` has a name for each role that has data. */
  show(given, hasModel) {
    [this.#given, this.#hasModel] = [given, hasModel];
    for (const [role, element] of Object.entries(this.names)) {
      const remove = this.studio.guard(() => this.#adopt({role}));
      put(
        element,
        given[role] && [
          `${given[role]} `,
          button('Remove', remove, {class: 'link', 'aria-label': `Remove ${role}`}),
        ],
      );
    }
    this.refresh();
  }

  /** An answer that a later question has overtaken is dropped. */
  refresh() {
    const round = ++this.#round;
    Object.entries(this.views).forEach(async ([role, view]) => {
      if (!this.#given[role]) return put(view, note(SETS[role][1]));
      if (!this.#hasModel) return put(view, note('Open a model to see what it gets.'));
      const question = {role, ...this.studio.reading()};
      const answer = await call('preview', question).catch((error) => ({error}));
      if (round === this.#round) put(view, this.#preview(role, answer));
    });
  }

  #preview(role, {error, samples, labelled, notes, warnings, pictures}) {
    if (error) return html('p', {class: 'bad'}, error.message);
    const labels = role === 'samples' && labelled ? ' with labels' : '';
    const values = pictures.length > 0 ? ` The first has numbers from ${pictures[0].values}.` : '';
    return [
      html(
        'div',
        {class: 'pictures'},
        pictures.map((one) => html('figure', {}, picture(one, `${SETS[role][0]} preview`))),
      ),
      note(notes.length > 0 ? notes.join(' ') : `${counted(samples, 'sample')}${labels}`, '.', values),
      warnings.map((text) => html('p', {class: 'caution'}, text)),
    ];
  }

  async #adopt(request) {
    const state = await call('data', request);
    this.studio.update(state);
    this.show(state.data, this.#hasModel);
    this.studio.tell(request.name ? `Opened ${request.name}.` : `Removed the ${request.role}.`);
  }

  #chooser(role, text, name, attributes = {}) {
    const onchange = this.studio.guard(async () => {
      const files = [...picker.files];
      picker.value = '';
      if (files.length === 0) return;
      await this.studio.working('Uploading…', async () =>
        this.#adopt({role, name: await send(role, files, (status) => this.studio.tell(status))}),
      );
    });
    const picker = html('input', {type: 'file', hidden: true, onchange, ...attributes});
    return [button(text, () => picker.click(), {'aria-label': name}), picker];
  }
}
