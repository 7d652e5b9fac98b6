// The estimate of a frame: its timeline, its slowest layers, and what to change in the circuit.
import {button, html, note, section, shown, svg, table} from 'ceras/dom.js';

const TRACK_HEIGHT = 22;
const MOST_BARS = 20000;
const SLOWEST = 5;
const KINDS = {
  cpu: 'on the CPU',
  start: 'starting its job',
  weights: 'loading weights',
  inputs: 'loading inputs',
  compute: 'computing',
  results: 'storing results',
};

const figure = (value) => value.toLocaleString('en-US', {maximumSignificantDigits: 3});

/** `trace` is in Chrome's format, as --trace writes it. */
function chart(trace, totalMs, select) {
  const tracks = trace.traceEvents.filter((event) => event.name === 'thread_name' && event.ph === 'M');
  const bars = trace.traceEvents.filter((event) => event.ph === 'X');
  const percent = (microseconds) => `${microseconds / totalMs / 10}%`;
  const bar = (event) =>
    svg(
      'rect',
      {
        class: `is-${event.cat}`,
        x: percent(event.ts),
        width: percent(event.dur),
        y: (event.tid - 1) * TRACK_HEIGHT + 2,
        height: TRACK_HEIGHT - 4,
        onclick: () => select(event.name),
      },
      svg('title', {}, `${event.name}: ${KINDS[event.cat]}, ${figure(event.dur / 1000)} ms`),
    );
  const picture = svg(
    'svg',
    {width: '100%', height: tracks.length * TRACK_HEIGHT, role: 'img', 'aria-label': 'Timeline'},
    bars.slice(0, MOST_BARS).map(bar),
  );
  let zoom = 1;
  const zoomBy = (factor) => () => {
    zoom = Math.min(Math.max(zoom * factor, 1), 256);
    picture.setAttribute('width', `${100 * zoom}%`);
  };
  return [
    html(
      'div',
      {class: 'timeline'},
      html('div', {}, tracks.map((track) => html('div', {class: 'track'}, track.args.name))),
      html('div', {class: 'bars', tabindex: 0}, picture),
    ),
    note(
      button('Wider', zoomBy(4), {class: 'link'}),
      ' · ',
      button('Narrower', zoomBy(1 / 4), {class: 'link'}),
      ` · From 0 to ${figure(totalMs)} ms. The bus has`,
      ['weights', 'inputs', 'results'].map((kind) => [html('i', {class: `swatch is-${kind}`}), kind]),
      bars.length > MOST_BARS && '. It shows only the first events; --trace writes all.',
    ),
  ];
}

export function timing({report: {placement: placed}, trace}, {link, select}) {
  const estimate = placed?.estimate;
  if (!trace || !(estimate.total_ms > 0)) return null;
  const total = estimate.total_ms;
  const slowest = placed.layers
    .filter((layer) => layer.ms > 0)
    .sort((a, b) => b.ms - a.ms)
    .slice(0, SLOWEST);
  const bound = estimate.bound === 'cpu' ? 'CPU' : estimate.bound;
  const busy = [
    `${figure(estimate.circuit_ms)} ms on the circuit`,
    estimate.transfer_ms !== null && `${figure(estimate.transfer_ms)} ms of transfers`,
    `${figure(estimate.cpu_ms)} ms on the CPU (${shown(estimate.cpu_profile)}, ${estimate.cpu_basis})`,
  ];
  const frame = section(
    placed.complete
      ? `An estimated ${figure(total)} ms, ${figure(1000 / total)} frames a second, bound by the ${bound}`
      : `An estimated ${figure(total)} ms, without the layers of dynamic sizes`,
    chart(trace, total, select),
    note(busy.filter(Boolean).join(', '), '.', placed.counted_in && ` It is counted in ${shown(placed.counted_in)}.`),
  );
  frame.classList.add('timing');
  return [
    frame,
    section(
      'Slowest layers',
      table(null, slowest.map((layer) => [link(layer.fused_into ?? layer.name), `${figure(layer.ms)} ms`])),
    ),
    placed.advice.length > 0 &&
      section(
        'What a change to the circuit would save',
        table(null, placed.advice.map((advice) => [advice.change, `${figure(advice.ms)} ms`])),
      ),
  ];
}
