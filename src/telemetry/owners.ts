/** The `withAttributes` keys that identify whose call it is. */
export const OWNER_ATTRIBUTES = ['user.id', 'enduser.id', 'session.id', 'tenant.id', 'gen_ai.conversation.id'];
