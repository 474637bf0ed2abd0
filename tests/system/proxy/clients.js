// Usage: node clients.js FOLDER PORT, where FOLDER has the packages. Prints each one that works.
const assert = require('node:assert/strict');
const [folder, port] = process.argv.slice(2);
const load = require('node:module').createRequire(`${folder}/`);
const keys = Array.from({length: 200}, (_, i) => `node${i}`);

async function nodeRedis() {
  const client = await load('redis').createClient({url: `redis://127.0.0.1:${port}`}).connect();
  await Promise.all(keys.map(key => client.set(key, key)));
  assert.deepEqual(await client.mGet(keys), keys);
  await client.hSet('node-hash', {a: '1'});
  assert.deepEqual({...await client.hGetAll('node-hash')}, {a: '1'});
  assert.deepEqual(await client.multi().incr('{n}a').incr('{n}b').exec(), [1, 1]);
  await client.close();
}

async function ioredis() {
  const Redis = load('ioredis');
  const client = new Redis(Number(port), '127.0.0.1');
  client.on('error', error => assert.fail(error));
  const replies = await client.pipeline(keys.map(key => ['get', key])).exec();
  assert.deepEqual(replies, keys.map(key => [null, key]));
  assert.deepEqual(await client.multi().incr('{n}a').incr('{n}b').exec(), [[null, 2], [null, 2]]);
  assert.equal(await client.del(keys), keys.length);
  await client.quit();
}

(async () => {
  await nodeRedis();
  console.log('redis');
  await ioredis();
  console.log('ioredis');
})();
