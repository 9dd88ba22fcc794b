import json

from recgate.config import schema

print(json.dumps(schema(), indent=1))
