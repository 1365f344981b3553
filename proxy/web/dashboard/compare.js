// Line up a result with its rewrite, by the lines that each has only once ("patience diff").

const PADDING = /^ +(?=\d+[\t→])/; // before a line number

const split = (text) => (text ? text.replace(/\n$/, "").split("\n") : []);

/** The texts with their `stretches`: runs of lines that are `same` on both sides, or that differ. */
export function compared(texts) {
  const [old, now] = [texts.before, texts.after].map(split);
  // Without the middles, lines at their edges would seem to have come or gone.
  if (texts.abridged) return { ...texts, stretches: [{ same: false, old, now }], padded: 0 };
  const [a, b] = [old, now].map((lines) => lines.map((line) => line.replace(PADDING, "")));
  const pairs = matches(a, b, [0, a.length], [0, b.length]);
  const stretches = [];
  let [i, j] = [0, 0];
  for (const [x, y] of [...pairs, [a.length, b.length]]) {
    if (x > i || y > j) stretches.push({ same: false, old: old.slice(i, x), now: now.slice(j, y) });
    if (x === a.length) break;
    if (!stretches.at(-1)?.same) stretches.push({ same: true, old: [], now: [] });
    stretches.at(-1).old.push(old[x]);
    stretches.at(-1).now.push(now[y]);
    [i, j] = [x + 1, y + 1];
  }
  return { ...texts, stretches, padded: pairs.filter(([x, y]) => old[x] !== now[y]).length };
}

/** The indexes of equal lines within two ranges, in order. */
function matches(a, b, [i, iEnd], [j, jEnd], found = []) {
  const tail = [];
  while (i < iEnd && j < jEnd && a[i] === b[j]) found.push([i++, j++]);
  while (i < iEnd && j < jEnd && a[iEnd - 1] === b[jEnd - 1]) tail.push([--iEnd, --jEnd]);
  const fixed = anchors(places(a, i, iEnd), places(b, j, jEnd));
  for (const [x, y] of fixed) {
    matches(a, b, [i, x], [j, y], found).push([x, y]);
    [i, j] = [x + 1, y + 1];
  }
  if (fixed.length > 0) matches(a, b, [i, iEnd], [j, jEnd], found);
  while (tail.length > 0) found.push(tail.pop());
  return found;
}

function places(lines, start, end) {
  const indexes = Array.from({ length: end - start }, (_, offset) => start + offset);
  return Map.groupBy(indexes, (index) => lines[index]);
}

/** Lines that both sides have once. Without any, the n-th of a kind is paired with the n-th. */
function anchors(here, there) {
  const shared = [...here].filter(([line]) => there.has(line));
  const unique = shared.filter(([line, own]) => own.length + there.get(line).length === 2);
  const pairs = (unique.length > 0 ? unique : shared).flatMap(([line, own]) => {
    const others = there.get(line);
    return own.slice(0, others.length).map((index, n) => [index, others[n]]);
  });
  return longestRising(pairs.sort(([x], [y]) => x - y));
}

function longestRising(pairs) {
  const piles = []; // the top of each, which links to one in the pile before
  for (const pair of pairs) {
    let [low, high] = [0, piles.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (piles[middle].pair[1] < pair[1]) low = middle + 1;
      else high = middle;
    }
    piles[low] = { pair, before: piles[low - 1] };
  }
  const chain = [];
  for (let top = piles.at(-1); top; top = top.before) chain.push(top.pair);
  return chain.reverse();
}
