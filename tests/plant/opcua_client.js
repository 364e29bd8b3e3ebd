// node-opcua as a SCADA system: logs in over an encrypted channel, browses and reads all, and gives two commands.
const opcua = require("node-opcua-client");
const [url, userName, password] = process.argv.slice(2);

async function readAll(session, nodeId, found) {
  for (const child of (await session.browse(nodeId)).references) {
    if (child.nodeClass === opcua.NodeClass.Object) await readAll(session, child.nodeId, found);
    if (child.nodeClass !== opcua.NodeClass.Variable) continue;
    const { dataType, value } = (await session.read({ nodeId: child.nodeId })).value;
    found[child.nodeId.value] = dataType === opcua.DataType.Int64 ? value[0] * 2 ** 32 + value[1] : value;
  }
  return found;
}

async function work(session) {
  const index = (await session.readNamespaceArray()).indexOf("urn:sorter:line");
  const call = async (name) => {
    const result = await session.call({ objectId: `ns=${index};s=Commands`, methodId: `ns=${index};s=Commands.${name}` });
    return result.statusCode.name;
  };
  const values = await readAll(session, `ns=${index};s=Sorter`, {});
  console.log(`\n${JSON.stringify({ values, calls: [await call("Stop"), await call("Drain")] })}`);
}

opcua.OPCUAClient.create({
  securityMode: opcua.MessageSecurityMode.SignAndEncrypt,
  securityPolicy: opcua.SecurityPolicy.Basic256Sha256,
  connectionStrategy: { maxRetry: 0 },
})
  .withSessionAsync({ endpointUrl: url, userIdentity: { type: opcua.UserTokenType.UserName, userName, password } }, work)
  .then(() => process.exit(0));
