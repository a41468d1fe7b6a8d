// A service's daily work: JSON, regular expressions, sorting, recursion. usage: orders.js SCALE
"use strict";

const ROUNDS = 90;
const ADDRESS = /(\w+)@(\w+)\.example/g;

// Math.random cannot be seeded, and every run should do the same work.
let state = 1;
function random(limit) {
  state = (state * 48271) % 2147483647;
  return state % limit;
}

function makeOrder(depth) {
  return {
    price: random(10000) / 100,
    note: `ask user${random(500)}@shop${random(20)}.example before noon`,
    parts: Array.from({ length: depth ? 2 : 0 }, () => makeOrder(depth - 1)),
  };
}

function total(order) {
  return order.parts.reduce((sum, part) => sum + total(part), order.price);
}

function serve() {
  const text = JSON.stringify(Array.from({ length: 200 }, () => makeOrder(random(7))));
  const orders = JSON.parse(text).sort((a, b) => total(a) - total(b));
  const shops = new Set(Array.from(text.matchAll(ADDRESS), (match) => match[2]));
  return orders.length + shops.size + text.split(" ").sort().length;
}

let sum = 0;
for (let round = 0; round < ROUNDS * Number(process.argv[2]); round++) sum += serve();
console.log(sum);
