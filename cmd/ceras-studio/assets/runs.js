// The Runs tab: all results side by side, and a form that starts an exploration.
import {button, html, note, put} from 'ceras/dom.js';
import {Fields} from 'ceras/fields.js';

export class Runs {
  /** `actions` has explore(question), select(number) and clear(). */
  constructor(panel, actions, guard) {
    const [axes, limits] = [new Fields(), new Fields()];
    const explore = () => {
      const {target, ...others} = axes.values;
      const vary = Object.entries(others).map(([key, values]) => `${key}=${values}`);
      const question = {vary: target ? [...vary, `target.${target}`] : vary};
      for (const [key, text] of Object.entries(limits.values)) {
        if (!Number.isFinite((question[key] = Number(text)))) throw new Error(`'${text}' is no number.`);
      }
      return actions.explore(question);
    };
    const follow = (event) => {
      const link = event.target.closest('a[href^="#run-"]');
      if (!link) return;
      event.preventDefault();
      return actions.select(Number(link.getAttribute('href').slice('#run-'.length)));
    };
    this.results = html('div', {onclick: guard(follow)});
    this.clear = button('Clear runs', guard(actions.clear));
    panel.classList.add('runs', 'whole');
    put(
      panel,
      html(
        'div',
        {class: 'question'},
        axes.text('size', 'Sizes', '192,256,320'),
        axes.text('activation', 'Activations', 'keep,hard-swish,relu'),
        axes.text('prune', 'Pruned to', '1,0.75,0.5'),
        axes.text('arithmetic', 'Arithmetics', 'int8,w4a8'),
        axes.text('target', 'In the target', 'clock_mhz=150,300'),
        limits.text('budgetMs', 'Budget in ms', '20'),
        limits.text('maxDrop', 'Points to lose', '1'),
        html('div', {class: 'row'}, button('Explore', guard(explore)), this.clear),
      ),
      this.results,
    );
  }

  /** `markup` is the server's, in which every name is escaped. */
  show(markup) {
    this.clear.disabled = !markup;
    put(
      this.results,
      markup
        ? new DOMParser().parseFromString(markup, 'text/html').body.firstElementChild
        : note(
            'Each run is kept here. Explore runs every combination of these values, on top of the ' +
              'other settings, and chooses some if you give none. It needs samples.',
          ),
    );
  }
}
