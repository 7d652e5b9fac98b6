// Pans and zooms a drawing inside an element.

const MARGIN = 24;
const READABLE = 0.9;
const LEGIBLE = 0.65;

export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  size = [1, 1];

  constructor(frame, content, onchange) {
    Object.assign(this, {frame, content, onchange});
    frame.addEventListener('wheel', (event) => this.#wheel(event), {passive: false});
  }

  /** The point of the drawing that is under a mouse event. */
  pointAt(event) {
    const {left, top} = this.frame.getBoundingClientRect();
    return [
      (event.clientX - left - this.x) / this.scale,
      (event.clientY - top - this.y) / this.scale,
    ];
  }

  /** Some of the drawing always stays in sight. */
  pan(dx, dy) {
    const limit = (at, extent, room) =>
      Math.min(room - MARGIN * 2, Math.max(at, MARGIN * 2 - extent * this.scale));
    this.x = limit(this.x + dx, this.size[0], this.frame.clientWidth);
    this.y = limit(this.y + dy, this.size[1], this.frame.clientHeight);
    this.content.setAttribute('transform', `translate(${this.x} ${this.y}) scale(${this.scale})`);
    this.onchange();
  }

  zoom(factor, about = this.#middle()) {
    const scale = Math.min(3, Math.max(this.scale * factor, Math.min(this.#fittingScale(), 0.2)));
    const growth = scale - this.scale;
    this.scale = scale;
    this.pan(-about[0] * growth, -about[1] * growth);
  }

  fit() {
    this.scale = Math.min(this.#fittingScale(), 1.5);
    this.#centre(this.size[0] / 2, this.size[1] / 2);
  }

  /** Shows the top at a size that can be read, centred on `x` if it is too wide. */
  open(x) {
    const across = (this.frame.clientWidth - 2 * MARGIN) / this.size[0];
    this.scale = Math.min(1, Math.max(READABLE, across));
    this.#centre(across >= READABLE ? this.size[0] / 2 : x, 0);
    this.pan(0, MARGIN - this.y);
  }

  /** Moves only if the rectangle is out of sight, or too small to read. */
  reveal(left, top, right, bottom) {
    const {clientWidth: width, clientHeight: height} = this.frame;
    const inSight = (low, high, at, room) =>
      low * this.scale + at >= 0 && high * this.scale + at <= room;
    const readable = this.scale >= LEGIBLE;
    if (readable && inSight(left, right, this.x, width) && inSight(top, bottom, this.y, height))
      return;
    const needed = Math.min((width - MARGIN) / (right - left), (height - MARGIN) / (bottom - top));
    this.scale = Math.max(LEGIBLE, Math.min(readable ? this.scale : READABLE, needed));
    this.#centre((left + right) / 2, (top + bottom) / 2);
  }

  /** Whether a rectangle of this size can be read all at once. */
  holds(width, height) {
    return width * LEGIBLE <= this.frame.clientWidth && height * LEGIBLE <= this.frame.clientHeight;
  }

  #centre(x, y) {
    this.pan(
      this.frame.clientWidth / 2 - x * this.scale - this.x,
      this.frame.clientHeight / 2 - y * this.scale - this.y,
    );
  }

  #middle() {
    const {clientWidth: width, clientHeight: height} = this.frame;
    return [(width / 2 - this.x) / this.scale, (height / 2 - this.y) / this.scale];
  }

  #fittingScale() {
    return Math.min(
      (this.frame.clientWidth - MARGIN) / this.size[0],
      (this.frame.clientHeight - MARGIN) / this.size[1],
    );
  }

  #wheel(event) {
    event.preventDefault();
    const unit = event.deltaMode === 0 ? 1 : 20;
    const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
    if (event.ctrlKey || event.metaKey) {
      this.zoom(Math.exp(-Math.max(-30, Math.min(dy, 30)) / 120), this.pointAt(event));
    } else if (event.shiftKey && dx === 0) {
      this.pan(-dy, 0);
    } else {
      this.pan(-dx, -dy);
    }
  }
}
