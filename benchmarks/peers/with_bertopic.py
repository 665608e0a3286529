"""Finds the topics of a JSON Lines file with BERTopic's defaults: `with_bertopic.py FILE MODEL`."""

import json
import sys
from pathlib import Path

from bertopic import BERTopic

_, input_path, model_name = sys.argv
texts = [json.loads(line)["text"] for line in Path(input_path).read_bytes().splitlines()]
topics, _ = BERTopic(embedding_model=model_name, language="multilingual").fit_transform(texts)
print(json.dumps({"review_count": len(topics), "topic_count": max(topics) + 1}))
