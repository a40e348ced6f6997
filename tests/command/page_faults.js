// Text that is split, cut off, too small or on top of other text.
() => {
  const faults = [], boxes = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode()); ) {
    if (!node.parentElement.checkVisibility()) continue;
    for (const word of node.data.matchAll(/[^\s/]+/g)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const parts = [...range.getClientRects()].filter(part => part.width);
      if (parts.length > 1 && /^[-+−\d.,%]{1,14}$|^\w{1,16}$/.test(word[0]) && !node.parentElement.closest("code, pre"))
        faults.push("split " + word[0]);
      if (parts.some(part => part.left < 0 || part.right > innerWidth)) faults.push("cut off " + word[0]);
      boxes.push(...parts.map(part => [part, word[0]]));
    }
    if (node.data.trim() && parseFloat(getComputedStyle(node.parentElement).fontSize) < 11.5)
      faults.push("small " + node.data);
  }
  boxes.sort((a, b) => a[0].top - b[0].top);
  boxes.forEach(([a, word], place) => {
    for (let next = place + 1; boxes[next] && boxes[next][0].top < a.bottom - a.height / 3; next++) {
      const [b, other] = boxes[next];
      if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1) faults.push(`${word} on ${other}`);
    }
  });
  return document.documentElement.scrollWidth > innerWidth ? ["scrolls", ...faults] : faults;
}
