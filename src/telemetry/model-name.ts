/** A Bedrock model may be named by an ARN. This masks its account id, for use in span names and metrics. */
export function withoutAccountId<Name extends string | undefined>(model: Name): Name {
  return (model?.includes('arn:') ? model.replace(/(arn:[\w-]+:[\w-]+:[\w-]*:)\d+/g, '$1*') : model) as Name;
}
