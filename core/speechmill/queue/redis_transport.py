"""kombu's Redis transport, without its bookkeeping of unacknowledged messages.

That bookkeeping hands a running job to a second thread after an hour, and kills a partly busy
worker when Redis restarts. The dispatcher sends lost messages again from SQL, so none is needed.
"""

from kombu.transport import redis


class ForgetfulChannel(redis.Channel):
    ack_emulation = do_restore = False


class ForgetfulTransport(redis.Transport):
    Channel = ForgetfulChannel
