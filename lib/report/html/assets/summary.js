// The report's figures: the summary, and the placement. docs/cli.md lists the keys.
import {counted, html, note, number, section, shown, table} from 'ceras/dom.js';
import {unitClass} from 'ceras/pane.js';

const MOST_LISTED = 200;

/** The start of a list that may be very long. */
function listOf(entries, draw) {
  const rest = entries.length - MOST_LISTED;
  const items = entries.slice(0, MOST_LISTED).map((entry) => html('li', {}, draw(entry)));
  return [html('ul', {}, items), rest > 0 && note(`and ${number(rest)} more`)];
}

/** `link` makes a button that selects the layer of a name. */
export function summary(report, hasResult, link) {
  const sides = hasResult ? [report.before, report.after] : [report.before];
  const head = ['', 'Before', 'After'].slice(0, 1 + sides.length);
  const counts = (key) => {
    const maps = sides.map((side) => new Map(Object.entries(side[key])));
    const most = (type) => Math.max(...maps.map((map) => map.get(type) ?? 0));
    return [...new Set(maps.flatMap((map) => [...map.keys()]))]
      .sort((a, b) => most(b) - most(a))
      .map((type) => [type, ...maps.map((map) => (map.has(type) ? number(map.get(type)) : '–'))]);
  };
  const totals = [
    ['Layers', ...sides.map((side) => number(side.layers))],
    ['Parameters', ...sides.map((side) => number(side.parameters))],
    ['MACs', ...sides.map((side) => (side.macs_complete ? '' : 'over ') + number(side.macs))],
  ];
  const fused = counts('fused_activations').map(([name, ...cells]) => [`fused ${name}`, ...cells]);
  return [
    section(
      'Totals',
      table(head, totals),
      report.warnings.map((text) => html('p', {class: 'bad'}, shown(text))),
    ),
    section('By type', table(head, [...counts('layers_by_type'), ...fused])),
    report.passes.length > 0 &&
      section(
        'Rewrites',
        table(
          null,
          report.passes.map((pass) => [pass.name, pass.rewrites ? number(pass.rewrites) : '–']),
        ),
      ),
    report.remarks.length > 0 &&
      section(
        'Left alone',
        listOf(report.remarks, (remark) => [
          link(remark.layer),
          note(`${remark.pass}: ${shown(remark.reason)}`),
        ]),
      ),
  ];
}

export function placement({placement: placed}, after, link) {
  if (!placed)
    return note('With a target file, this shows which unit of the circuit runs each layer.');
  const macsOf = (layers) => layers.reduce((sum, layer) => sum + layer.macs, 0);
  const total = macsOf(placed.layers);
  const unitRow = (unit) => {
    const layers = placed.layers.filter((layer) => layer.unit === unit);
    const index = after.find(
      (box) => box.unitIndex >= 0 && box.unit.split(', activation on')[0] === unit,
    )?.unitIndex;
    const colour = unit === 'cpu' ? 'cpu' : index === undefined ? '' : unitClass(index);
    const share = total > 0 ? `${((100 * macsOf(layers)) / total).toFixed(1)}%` : '–';
    return [[html('i', {class: `swatch ${colour}`}), unit], number(layers.length), share];
  };
  const units = [...new Set(placed.layers.map((layer) => layer.unit))];
  const left = placed.layers
    .filter((layer) => layer.unit === 'cpu')
    .sort((a, b) => b.ms - a.ms || b.macs - a.macs);
  return [
    section(
      `${Math.floor(1000 * placed.mac_share) / 10}% of MACs on ${placed.target}`,
      table(['Unit', 'Layers', 'MACs'], units.map(unitRow)),
      note(
        `Crossing the boundary: ${counted(placed.transfers.length, 'tensor')}, ${number(placed.transfer_bytes)} bytes.`,
      ),
      placed.bus_bytes > 0 &&
        note(`${counted(placed.jobs.length, 'job')} move ${number(placed.bus_bytes)} bytes.`),
    ),
    left.length > 0 &&
      section(
        'Left on the CPU',
        listOf(left, (layer) => [
          link(layer.fused_into ?? layer.name),
          note(shown(layer.reason), layer.hint && `; try ${layer.hint}`),
        ]),
      ),
  ];
}
