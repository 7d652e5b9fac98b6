// What an approximation costs: along the network, in one layer, and in the samples' answers.
import {counted, html, note, number, section, shown, svg, table} from 'ceras/dom.js';

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [380, 140, 40, 8, 124];
const WORST_LISTED = 5;
/** A layer's level is how many of these shares of the largest added error it reaches. */
const SHARES = [0.02, 0.1, 0.25, 0.5];
export const ERROR_LEVELS = [0, 1, 2, 3, 4];

const METRICS = {top1: 'Top-1', map: 'mAP', miou: 'mIoU', agreement: 'Agreement'};

const percent = (value) => `${value.toFixed(2)}%`;
const below = (ratio) => `${(-10 * Math.log10(ratio)).toFixed(1)} dB`;
const label = (x, y, anchor, text) => svg('text', {x, y, 'text-anchor': anchor}, text);
const chartOf = (name, ...parts) =>
  svg(
    'svg',
    {class: 'chart', viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: 'img', 'aria-label': name},
    parts,
  );

function lossText({metric, points}) {
  if (metric === 'noise') return `Noise is ${percent(points)} of an output's variation`;
  const [, likely, key] = metric.match(/(likely_)?(.*)/);
  return `${METRICS[key]} ${likely ? 'may lose' : 'loses'} ${points.toFixed(1)} points`;
}

/** Null for an exact result. With a grave one, nothing on the page is green. */
export function cautionAbout(report) {
  if (!report?.approximated) return null;
  if (!report.loss) return {text: 'The result is approximate, and was not measured', grave: true};
  const {notable} = report.loss;
  return {text: notable ? 'The result loses accuracy' : 'The result is approximate', grave: notable};
}

/** For the top of the page. */
export function headline(report) {
  const accuracy = report?.accuracy;
  if (!accuracy) return report?.loss && lossText(report.loss);
  const {metric, before, after, agreement, outputs} = accuracy;
  if (accuracy.judged_by && accuracy.judged_by === metric)
    return `${METRICS[metric]} ${percent(before)} → ${percent(after)}`;
  if (agreement !== null)
    return `${percent(agreement)} ${metric === 'top1' ? 'of answers stay' : 'agreement'}`;
  return `Outputs ${Math.min(...outputs.map((output) => output.snr_db)).toFixed(1)} dB`;
}

export function markLevels(boxes) {
  const most = boxes.reduce((largest, box) => Math.max(largest, box.error?.added ?? 0), 0);
  for (const {error, element} of boxes) {
    const level = SHARES.filter((share) => most > 0 && error?.added >= share * most).length;
    element.classList.add(`error${level}`);
  }
}

/** From {size, pixels, values}, where the pixels are RGB in base64. */
export function picture({size: [width, height], pixels, values}, name) {
  const canvas = html('canvas', {width, height, role: 'img', 'aria-label': name, title: values});
  const image = new ImageData(width, height);
  const bytes = atob(pixels);
  image.data.fill(255);
  for (let i = 0; i < bytes.length; i++) image.data[i + Math.floor(i / 3)] = bytes.charCodeAt(i);
  canvas.getContext('2d').putImageData(image, 0, 0);
  return canvas;
}

function errorChart(layers, select) {
  const ratios = layers.map((box) => Math.min(box.error.snr, 90));
  const [least, most] = [Math.floor(Math.min(...ratios) / 10), Math.ceil(Math.max(...ratios) / 10)];
  const span = Math.max(most - least, 1);
  const yOf = (snr) => BOTTOM - ((BOTTOM - TOP) * (snr / 10 - least)) / span;
  const step = (WIDTH - LEFT) / layers.length;
  const largest = Math.max(...layers.map((box) => box.error.added), Number.MIN_VALUE);
  const rules = Array.from({length: span + 1}, (_, i) => 10 * (least + i)).map((snr) => [
    svg('line', {x1: LEFT, x2: WIDTH, y1: yOf(snr), y2: yOf(snr)}),
    label(LEFT - 4, yOf(snr) + 3, 'end', `${snr} dB`),
  ]);
  const bars = layers.map((box, i) => {
    const height = Math.max(1, ((BOTTOM - TOP) * box.error.added) / largest);
    return svg(
      'rect',
      {
        x: LEFT + i * step,
        y: BOTTOM - height,
        width: Math.max(0.8 * step, 1),
        height,
        class: 'bar approximate',
        onclick: () => select(box.name),
      },
      svg('title', {}, `${shown(box.name)}: ${box.error.snr} dB`),
    );
  });
  const points = ratios.map((snr, i) => `${LEFT + (i + 0.4) * step},${yOf(snr)}`).join(' ');
  return chartOf(
    'The error along the network',
    rules,
    bars,
    svg('polyline', {points}),
    label(LEFT, HEIGHT - 3, 'start', 'input'),
    label(WIDTH, HEIGHT - 3, 'end', 'output'),
  );
}

function changedAnswers({samples, agreement, changed}, pictures) {
  const count = Math.round(samples * (1 - agreement / 100));
  const listed = pictures.length > 0 ? changed.slice(0, pictures.length) : changed;
  const figure = ({sample, file, before, after, label: truth}, index) => {
    const name = file ? shown(file) : `sample ${sample}`;
    const kind = after === truth ? 'good' : before === truth && 'bad';
    return html(
      'figure',
      {title: name},
      pictures[index] ? picture(pictures[index], name) : name,
      html('figcaption', {class: kind}, `${before} → ${after}`),
      truth !== null && note(`is ${truth}`),
    );
  };
  return section(
    `${counted(count, 'answer')} of ${number(samples)} changed`,
    html('div', {class: 'pictures'}, listed.map(figure)),
    listed.length < count && note(`These are the first ${listed.length}.`),
  );
}

/** There are two pictures of each, if any. */
function changedMarks({changed}, pictures) {
  const listed = changed.slice(0, pictures.length / 2 || WORST_LISTED);
  const figure = ({sample, file, agreement}, index) => {
    const name = file ? shown(file) : `sample ${sample}`;
    const pair = pictures.slice(2 * index, 2 * index + 2);
    return html(
      'figure',
      {class: 'pair'},
      pair.map((one, i) => picture(one, `${name}, ${i === 0 ? 'before' : 'after'}`)),
      html('figcaption', {}, `${name}: ${percent(agreement)} agreement`),
    );
  };
  return (
    listed.length > 0 &&
    section(
      `Changed most${pictures.length > 0 ? ', before and after' : ''}`,
      html('div', {class: 'pictures'}, listed.map(figure)),
    )
  );
}

export function accuracy({report, changed}, boxes, {link, select}) {
  const layers = boxes.filter((box) => box.error);
  if (!report.accuracy && layers.length === 0)
    return note('With samples, this shows the accuracy, and where any error comes from.');
  const worst = layers
    .filter((box) => box.error.added > 0)
    .sort((a, b) => b.error.added - a.error.added)
    .slice(0, WORST_LISTED);
  const atOutputs = layers[0]?.error.atOutputs;
  const measured = report.accuracy;
  const rows = measured && [
    measured.before !== null && [`${METRICS[measured.metric]} before`, percent(measured.before)],
    measured.after !== null && [`${METRICS[measured.metric]} after`, percent(measured.after)],
    measured.agreement !== null && ['Agreement', percent(measured.agreement)],
    measured.drop_interval && [
      'Points lost, 95% interval',
      measured.drop_interval.map((points) => points.toFixed(2)).join(' to '),
    ],
    ...measured.outputs.map((output) => [shown(output.name), `${output.snr_db.toFixed(1)} dB`]),
  ];
  return [
    layers.length > 0 &&
      section(
        'Along the network',
        errorChart(layers, select),
        note(
          `The line is the signal-to-noise ratio, and the bars what each layer adds${atOutputs ? ' to the noise of the outputs' : ''}.`,
        ),
      ),
    report.loss?.on === 'calibration' &&
      section(
        `On ${counted(report.loss.samples, 'calibration sample')}`,
        note(`${lossText(report.loss)}.`),
      ),
    measured?.agreement != null &&
      (measured.metric === 'top1' ? changedAnswers : changedMarks)(measured, changed),
    measured &&
      section(`On ${counted(measured.samples, 'sample')}`, table(null, rows.filter(Boolean))),
    worst.length > 0 &&
      section(
        'Most error comes from',
        table(
          ['Layer', atOutputs ? 'Leaves the outputs about' : 'Below signal'],
          worst.map((box) => [link(box.name), below(box.error.added)]),
        ),
      ),
  ];
}

/** The bars are logarithmic, so that the few values beyond the range show. */
function histogramChart({range: [low, high], margin, counts}) {
  const step = WIDTH / counts.length;
  const edge = (WIDTH * margin) / (1 + 2 * margin);
  const most = Math.log1p(Math.max(...counts));
  const bar = (count, i) => {
    const height = ((BOTTOM - TOP) * Math.log1p(count)) / most;
    const inside = (i + 0.5) * step > edge && (i + 0.5) * step < WIDTH - edge;
    const place = {x: i * step, y: BOTTOM - height, width: 0.85 * step, height};
    return svg('rect', {...place, class: inside ? 'kept' : 'clipped'});
  };
  return chartOf(
    'The histogram, with the chosen range',
    svg('rect', {x: edge, width: WIDTH - 2 * edge, height: BOTTOM, class: 'range'}),
    counts.map(bar),
    label(edge, HEIGHT - 3, 'middle', String(low)),
    label(WIDTH - edge, HEIGHT - 3, 'middle', String(high)),
  );
}

/** The inspector's sections on a layer of the result. */
export function layerAccuracy(box, report) {
  const isOwn = (name) => name !== undefined && shown(name) === shown(box.name);
  const integers = report.quantization?.layers.find((layer) => isOwn(layer.name));
  const chain = report.placement?.layers.find((layer) => isOwn(layer.name))?.chain;
  const jobs = report.placement?.jobs.filter((job) => chain && shown(job.layer) === shown(chain));
  const seen = integers?.accumulator_bits_seen;
  const rows = [
    box.error && ['signal to noise', `${box.error.snr} dB`],
    box.error?.added > 0 && [
      'adds noise',
      `${below(box.error.added)} below ${box.error.atOutputs ? "the outputs' variation" : 'its signal'}`,
    ],
    integers && [
      'result',
      `${integers.bits} bits, scale ${integers.scale.toPrecision(3)}, zero point ${integers.zero_point}`,
    ],
    integers?.weight_bits && ['weights', `${integers.weight_bits} bits`],
    integers?.weight_bits && [
      'accumulator',
      `${integers.accumulator_bits_worst} bits at worst${seen ? `, ${seen} on the data` : ''}`,
    ],
    jobs?.length > 0 && ['buffer', bufferUse(jobs)],
  ].filter(Boolean);
  return [
    box.histogram &&
      section(
        'Values, and the chosen range',
        histogramChart(box.histogram),
        note('In floats, before rounding. The heights are logarithmic.'),
      ),
    rows.length > 0 && section('Error, widths and buffer', table(null, rows, 'facts')),
  ];
}

function bufferUse(jobs) {
  const most = jobs.reduce((largest, job) => Math.max(largest, job.bytes), 0);
  const room = jobs[0].buffer_bytes;
  return [
    room && html('meter', {value: most, max: room, 'aria-label': 'Buffer use'}),
    `${number(most)}${room ? ` of ${number(room)}` : ''} bytes, ${counted(jobs.length, 'job')}`,
  ];
}
