// Usage: node.cjs PORT. Prints what node-redis and ioredis return over RESP3.
const { createClient } = require("redis");
const IoRedis = require("ioredis");

async function main(port) {
  const url = `redis://default:secret@127.0.0.1:${port}/1`;
  const client = await createClient({ url, RESP: 3, name: "test" }).connect();
  const io = new IoRedis(url, { protocol: 3 });
  const results = {
    redis: [
      await client.get("g:7"),
      await client.bf.exists("bloom:coupon", "7"),
      await client.bf.mExists("bloom:coupon", ["7", "999"]),
      (await client.bf.info("g"))["Number of items inserted"],
      await client.multi().mGet(["g:999", "g:7"]).exists("g:7").exec(),
      await client.bf.exists("typo", "7").catch((error) => error.message.split(" ")[0]),
    ],
    ioredis: [
      (await io.hello()).flat().includes(3),
      await io.get("g:7"),
      (await io.call("BF.MEXISTS", "bloom:coupon", 7, 999)).map(Number),
      await io.pipeline().get("g:999").exists("g:7").exec(),
    ],
  };
  console.log(JSON.stringify(results));
  await Promise.all([client.close(), io.quit()]);
}

main(process.argv[2]);
