// The result of --verify, with a chart of the error at each rewritten layer.
import {counted, html, note, section, shown, svg, table} from 'ceras/dom.js';

export const VERDICTS = {
  passed: 'Verification passed',
  passed_with_gaps: 'Verification passed, with gaps',
  incomplete: 'Verification is incomplete',
  failed: 'Verification failed',
};
const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [380, 140, 36, 8, 124];
const DECADES = 9;

const errorText = (error) =>
  error ? (error.relative?.toExponential(1) ?? error.mismatch) : 'not checked';
const sizeOf = (rewrite) => rewrite.error.relative ?? Infinity;

/** The largest error of each layer, in the order of the graph. */
function byLayer(rewrites, positionOf) {
  const worst = new Map();
  for (const rewrite of rewrites.filter(
    ({error, layer}) => error?.max_abs !== 0 || positionOf(layer) < Infinity,
  )) {
    if (!rewrite.error) continue;
    const known = worst.get(shown(rewrite.layer));
    if (!known || sizeOf(rewrite) > sizeOf(known)) worst.set(shown(rewrite.layer), rewrite);
  }
  return [...worst.values()].sort((a, b) => positionOf(a.layer) - positionOf(b.layer));
}

function chart(rewrites, select) {
  const heightOf = (error) =>
    (BOTTOM - TOP) * Math.min(1, Math.max(0, 1 + Math.log10(error) / DECADES));
  const step = Math.min((WIDTH - LEFT) / rewrites.length, 24);
  const rule = (power) => {
    const y = BOTTOM - heightOf(10 ** power);
    return [
      svg('line', {x1: LEFT, x2: WIDTH, y1: y, y2: y}),
      svg('text', {x: LEFT - 4, y: y + 3, 'text-anchor': 'end'}, power ? `1e${power}` : '1'),
    ];
  };
  const bar = (rewrite, index) => {
    const height = Math.max(1, heightOf(sizeOf(rewrite)));
    return svg(
      'rect',
      {
        x: LEFT + index * step,
        y: BOTTOM - height,
        width: step * 0.8,
        height,
        class: rewrite.approximate ? 'bar approximate' : 'bar',
        onclick: () => select(rewrite.layer),
      },
      svg('title', {}, `${shown(rewrite.layer)}: ${errorText(rewrite.error)}, ${rewrite.pass}`),
    );
  };
  return svg(
    'svg',
    {
      class: 'chart',
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: 'img',
      'aria-label': 'Error per layer',
    },
    [0, -3, -6, -9].map(rule),
    rewrites.map(bar),
    svg('text', {x: LEFT, y: HEIGHT - 3}, 'Layers from input to output. Orange is approximate.'),
  );
}

/** `layers` has link(name), select(name) and positionOf(name). */
export function verification({verification: checked, failure}, layers) {
  const problem = failure && html('p', {class: 'bad'}, shown(failure));
  if (!checked)
    return [problem, note('With verification, this shows how far each rewrite moves the result.')];
  const rewrites = byLayer(checked.rewrites, layers.positionOf);
  const largest = [...rewrites].sort((a, b) => sizeOf(b) - sizeOf(a)).slice(0, 8);
  const outputRow = (output) => [
    shown(output.name),
    errorText(output.error),
    output.approximation_error ? errorText(output.approximation_error) : '–',
  ];
  const gaps = [...checked.gaps, ...checked.rewrites.map((rewrite) => rewrite.not_checked)];
  return [
    section(
      VERDICTS[checked.status],
      problem,
      table(['Output', 'Exact passes', 'Approximation'], checked.outputs.map(outputRow)),
      note(
        `${counted(checked.rewrites.length, 'rewrite')}, each also run on its own. An error is a share of how much the result varies with the input.`,
      ),
      [...new Set(gaps.filter(Boolean).map(shown))].map((gap) =>
        html('p', {class: 'bad'}, `Not checked: ${gap}`),
      ),
    ),
    rewrites.length > 0 && [
      section('Error per layer', chart(rewrites, layers.select)),
      section(
        'Largest errors',
        table(
          null,
          largest.map((rewrite) => [layers.link(rewrite.layer), errorText(rewrite.error)]),
        ),
      ),
    ],
  ];
}
