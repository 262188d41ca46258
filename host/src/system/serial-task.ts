/** Runs a job on request, never twice at once. Requests that come while it runs are met by one more run. */
export class SerialTask {
  private readonly job: () => Promise<void>;
  private readonly onError: (error: unknown) => void;
  private running: Promise<void> | undefined;
  private isWanted: boolean = false;

  constructor(job: () => Promise<void>, onError: (error: unknown) => void) {
    this.job = job;
    this.onError = onError;
  }

  request(): void {
    void this.run();
  }

  /** Resolves after a run that began after this call. */
  run(): Promise<void> {
    this.isWanted = true;
    return (this.running ??= this.loop());
  }

  private async loop(): Promise<void> {
    // Lets `running` be set before the job can ask for another run.
    await Promise.resolve();
    while (this.isWanted) {
      this.isWanted = false;
      await this.job().catch(this.onError);
    }
    this.running = undefined;
  }
}
