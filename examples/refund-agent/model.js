/** Acts as the model: it looks up the order, refunds as much as the policy says, and answers. */
export function reply({ body: { messages } }) {
  const results = messages.filter(({ role }) => role === 'tool');
  const dollars = messages[0].content.includes('half') ? 25 : 50;
  if (results.length === 0) return { toolCalls: [{ name: 'find_order', arguments: { id: 7 } }] };
  if (results.length === 1) return { toolCalls: [{ name: 'refund', arguments: { dollars } }] };
  return `I have refunded $${dollars}.`;
}
