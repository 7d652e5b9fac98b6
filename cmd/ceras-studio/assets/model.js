// The Model tab: which part of the model to keep, what it takes in and what it gives out.
import {button, html, note, put, section, shown} from 'ceras/dom.js';
import {Fields, rows} from 'ceras/fields.js';
import {isLayer} from 'ceras/pane.js';

export class ModelSettings {
  constructor(viewer, onchange) {
    const fields = (this.fields = new Fields(onchange));
    const selected = () =>
      [...viewer.selection].filter((box) => isLayer(box) && box.pane === viewer.before);
    const cutter = (name, label) =>
      button(label, () => {
        const names = selected().map((box) => shown(box.name));
        fields.values = {...fields.values, [name]: names.join(',')};
        onchange();
      });
    const cutters = [cutter('inputs', 'Begin after selection'), cutter('outputs', 'End at selection')];
    viewer.addEventListener('select', () => {
      for (const one of cutters) one.disabled = selected().length === 0;
    });
    put(
      viewer.tabs.add('Model'),
      section(
        'Cutting and pruning',
        rows(
          fields.text('inputs', 'Inputs', 'Values or layers, as in a,b'),
          fields.text('outputs', 'Outputs', 'Values or layers, as in c,d'),
        ),
        html('div', {class: 'choices'}, cutters),
        rows(fields.text('prune', 'Prune to', 'A share, such as 0.75')),
        note('Select layers in the Before graph. Pruning needs calibration data.'),
      ),
      section(
        'Camera',
        rows(
          fields.text('camera', 'Frames', 'Width and height, as in 640x480'),
          fields.choice('camera-format', 'Format', ['', 'rgb'], 'bgr', 'yuyv'),
          fields.tick('pixel-input', 'Pixel input'),
        ),
        note('The model resizes the frames. With pixel input alone, it takes bytes of its own size.'),
      ),
      section(
        'Boxes',
        rows(
          fields.tick('boxes', 'End in boxes'),
          fields.text('confidence', 'Confidence', '0.25'),
          fields.text('iou', 'Overlap', '0.45'),
          fields.text('max-boxes', 'Most boxes', '100'),
        ),
      ),
    );
  }

  /** By their flags, without those that have nothing to apply to. */
  get settings() {
    const values = this.fields.values;
    if (!values.camera) delete values['camera-format'];
    for (const name of values.boxes ? [] : ['confidence', 'iou', 'max-boxes']) delete values[name];
    return values;
  }

  set settings(values) {
    this.fields.values = values;
  }
}
