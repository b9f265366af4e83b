FROM python:3.12-slim
WORKDIR /tests
COPY wheels wheels
RUN pip install --quiet --no-cache-dir wheels/*.whl
COPY . .
# The floor is measured once, under the rubrics that every trial is graded with.
RUN sciverify floor --candidate unfixed --reference reference --rubrics rubrics --out floor.json && rm -r unfixed
