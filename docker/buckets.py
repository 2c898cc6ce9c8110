"""Make the named buckets, once the S3 server has started."""

import sys

import boto3
from botocore.config import Config

s3 = boto3.client("s3", config=Config(retries={"mode": "standard", "max_attempts": 10}))
existing = {bucket["Name"] for bucket in s3.list_buckets()["Buckets"]}
for name in set(sys.argv[1:]) - existing:
    s3.create_bucket(Bucket=name)
