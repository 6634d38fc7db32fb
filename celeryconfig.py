"""Lets plain `celery call` and `celery result` work in this folder, without `-A hfr_celery`."""

from hfr_celery.celery_settings import celery_settings

globals().update(celery_settings())
