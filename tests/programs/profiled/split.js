// Spends 50, 30 and 20 percent of its time under half, third and fifth.
let sink = 1;

function burn(steps) {
  let value = sink;
  for (; steps > 0; steps--) value = (Math.imul(value, 1664525) + (value >> 13)) | 0;
  return value;
}

function half(unit) {
  sink = burn(5 * unit);
}

function third(unit) {
  sink = burn(3 * unit);
}

function fifth(unit) {
  sink = burn(2 * unit);
}

function main() {
  for (let unit = 150000; unit < 250000; unit += 400) {
    half(unit);
    third(unit);
    fifth(unit);
  }
}

main();
