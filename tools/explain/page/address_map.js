// Memory runs like text: left to right, then down. A frame samples the pieces
// once a pixel, so it costs the same however many there are.
class AddressMap extends ZoomView {
  static ROWS = 8;
  static MARGIN = 7;  // Above each row, for the marks.

  constructor(canvas, memory, sites) {
    super(canvas, 0, 4096);
    Object.assign(this, {memory, sites});
  }

  // `inTheWay` is a set of offsets.
  setLayout(layout, grouping, inTheWay) {
    const isZoomed = this.span < Math.min(this.total, layout.total);
    Object.assign(this, {layout, grouping, total: layout.total});
    this.blockers = layout.pieces.filter(({offset}) => inTheWay.has(offset));
    this.show(this.start, isZoomed ? this.span : this.total);
  }

  positionAt(x, y) {
    const {ROWS} = AddressMap;
    const row = Math.min(Math.floor(y / this.height * ROWS), ROWS - 1);
    return this.start + this.span * (row + x / this.width) / ROWS;
  }

  describe(position) {
    const {memory} = this;
    const piece = this.layout.pieceAt(position);
    const {block, bytes, offset} = piece;
    const holder = block === GAP  ? 'Free' :
        memory.pending.has(block) ? 'Freed, and waiting for queued work' :
                                    ownerLabel(this.sites[memory.site[block]]);
    return `${holder}\n${formatBytes(bytes)} at ${memory.addressOf(offset)}` +
        (this.blockers.includes(piece) ? '\nStands between free blocks' : '');
  }

  colourName(block) {
    if (block === GAP) return 'free';
    if (this.memory.pending.has(block)) return 'pending';
    return this.grouping.colourOf(this.grouping.column[block]);
  }

  paint() {
    if (!this.total) return;
    const names =
        ['free', 'pending', 'others', ...this.grouping.colours.values()];
    const colours = new Map(names.map((name) => [name, themeColour(name)]));
    for (let row = 0; row < AddressMap.ROWS; ++row) this.paintRow(row, colours);
    for (const piece of this.blockers) this.paintMark(piece, 'alert');
    if (this.picked) this.paintMark(this.picked, 'text');
  }

  paintRow(row, colours) {
    const {layout, context, width} = this;
    const {ROWS, MARGIN} = AddressMap;
    const pitch = this.height / ROWS;
    const bytesPerPixel = this.span / ROWS / width;
    const first = this.start + row * this.span / ROWS;
    for (let x = 0, end; x < width; x = end) {
      const i = layout.indexAt(first + (x + 0.5) * bytesPerPixel);
      const {place, bytes, block, region} = layout.pieces[i];
      end =
          Math.max(x + 1, Math.round((place + bytes - first) / bytesPerPixel));
      const endsRegion = region !== layout.pieces[i + 1]?.region;
      const seam = end - x < 4 ? 0 : endsRegion && end - x > 8 ? 4 : 1;
      context.fillStyle = colours.get(this.colourName(block));
      context.fillRect(
          x, row * pitch + MARGIN, Math.min(end - seam, width) - x,
          pitch - MARGIN);
    }
  }

  // A block is often far thinner than a pixel.
  paintMark({place, bytes}, colour) {
    const {ROWS, MARGIN} = AddressMap;
    const rows = (place + bytes / 2 - this.start) / this.span * ROWS;
    const x = (rows - Math.floor(rows)) * this.width;
    const y = Math.floor(rows) * this.height / ROWS;
    this.context.fillStyle = themeColour(colour);
    this.context.fill(new Path2D(`M${x - 6} ${y} h12 l-6 ${MARGIN + 3} z`));
  }
}
