// spanchain needs no setting here. These stop Next.js from checking for updates and from writing its own files.
export default { agentRules: false, experimental: { agentUpgrade: false } };
