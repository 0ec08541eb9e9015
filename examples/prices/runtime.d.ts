// The part of workerd's API that worker.ts uses. In a project of your own, `wrangler types` writes all of it.
declare class HTMLRewriter {
  on(selector: string, handlers: { element(element: { setInnerContent(text: string): void }): void }): this;
  transform(response: Response): Response;
}
