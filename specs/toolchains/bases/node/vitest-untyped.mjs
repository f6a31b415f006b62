// A reporter that turns off Vitest's run of the type checker. The option for that does not reach a workspace's projects.
export default class {
  /** @param {{ projects: { config: { typecheck?: object } }[] }} vitest */
  onInit({ projects }) {
    for (const { config } of projects) {
      Object.assign(config.typecheck ?? {}, { enabled: false, only: false });
    }
  }
}
