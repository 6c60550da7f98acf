// A canvas that shows part of the range [0, total), with zoom, drag and hover.
// A subclass provides paint(), positionAt(x, y) and describe(position, y).
// `onClick`, if set, is given the position of a click that was no drag.
class ZoomView {
  constructor(canvas, total, narrowest) {
    Object.assign(this, {canvas, total, narrowest, start: 0, span: total});
    this.context = canvas.getContext('2d');
    const on = (type, listener) =>
        canvas.addEventListener(type, listener, {passive: false});
    on('wheel', (event) => this.onWheel(event));
    on('pointerdown', (event) => this.onPointerDown(event));
    on('click', (event) => this.onRelease(event));
    on('pointermove', (event) => this.onPointerMove(event));
    on('pointerleave', (event) => showTooltip('', event));
    on('dblclick', () => this.show(0, this.total));
    on('keydown', (event) => this.onKey(event.key));
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  positionOf({clientX, clientY}) {
    const {left, top} = this.canvas.getBoundingClientRect();
    return this.positionAt(clientX - left, clientY - top);
  }

  onWheel(event) {
    // With nothing left to zoom out of, the wheel scrolls the page.
    if (event.deltaY > 0 && this.span === this.total) return;
    event.preventDefault();
    this.zoom(2 ** (event.deltaY / 200), this.positionOf(event));
  }

  onPointerDown(event) {
    this.grabbed = this.positionOf(event);
    this.pressed = event;
  }

  onRelease(event) {
    const {clientX, clientY} = this.pressed ?? event;
    const moved = Math.hypot(event.clientX - clientX, event.clientY - clientY);
    if (moved < 4 && this.total) this.onClick?.(this.positionOf(event));
  }

  onPointerMove(event) {
    if (!this.total) return;
    if (event.buttons && this.grabbed !== undefined) {
      this.show(this.start + this.grabbed - this.positionOf(event), this.span);
    }
    const y = event.clientY - this.canvas.getBoundingClientRect().top;
    showTooltip(this.describe(this.positionOf(event), y), event);
  }

  onKey(key) {
    const factor = {'+': 0.5, '=': 0.5, '-': 2}[key] ?? 1;
    const step = {ArrowLeft: -0.125, ArrowRight: 0.125}[key] ?? 0;
    this.start += step * this.span;
    this.zoom(factor, this.start + this.span / 2);
  }

  // Keeps `fixed` where it is on the screen.
  zoom(factor, fixed) {
    const span =
        Math.min(Math.max(this.span * factor, this.narrowest), this.total);
    this.show(fixed - (fixed - this.start) * span / this.span, span);
  }

  show(start, span) {
    this.span = span;
    this.start = Math.min(Math.max(start, 0), this.total - span);
    this.redraw();
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const {canvas, context} = this;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = '12px system-ui, sans-serif';
    this.paint();
  }
}
