// The read-only page of ceras-opt --html.
import {Viewer} from 'ceras/viewer.js';

export function start(view) {
  const viewer = new Viewer('ceras-opt');
  document.body.append(viewer.bar, viewer.main);
  viewer.show(view);
}
