"""Loopback fakes of the review APIs, written from their documentation. They verify tokens."""

import csv
import datetime as dt
import functools
import gzip
import io
import json
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from google.auth import crypt, jwt

from tests.support.fakes.loopback import LoopbackServer

AUTHOR_NAME = "Ada Authorname"
PLAY_REPORT_COLUMNS = (
    *("Package Name", "App Version Code", "App Version Name", "Reviewer Language", "Device"),
    *("Review Submit Date and Time", "Review Submit Millis Since Epoch"),
    *("Review Last Update Date and Time", "Review Last Update Millis Since Epoch"),
    *("Star Rating", "Review Title", "Review Text", "Developer Reply Date and Time"),
    *("Developer Reply Millis Since Epoch", "Developer Reply Text", "Review Link"),
)


@dataclass
class StoreReview:
    id: str
    text: str
    created_at: float
    rating: int = 4
    title: str = ""
    edited_at: float | None = None

    @property
    def updated_at(self):
        return self.edited_at or self.created_at


@functools.cache
def generate_key_pair(algorithm, label):
    """Return a private and a public PEM key. Each `label` has its own pair."""
    if algorithm == "ES256":
        key = ec.generate_private_key(ec.SECP256R1())
    else:
        key = rsa.generate_private_key(65537, 2048)
    pem = serialization.Encoding.PEM
    return (
        key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode(),
        key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo),
    )


def verify_token(token, algorithm):
    """Return the claims of the JWT `token`, or None if its signature is invalid."""
    header, claims, signed_section, signature = jwt._unverified_decode(token)
    verifier_type = crypt.ES256Verifier if algorithm == "ES256" else crypt.RSAVerifier
    verifier = verifier_type.from_string(generate_key_pair(algorithm, "valid")[1])
    is_valid = header["alg"] == algorithm and verifier.verify(signed_section, signature)
    return claims if is_valid else None


def format_time(timestamp, offset_hours=0):
    zone = dt.timezone(dt.timedelta(hours=offset_hours))
    return dt.datetime.fromtimestamp(int(timestamp), zone).isoformat().replace("+00:00", "Z")


def decode_cursor(cursor):
    return int(cursor.partition("/+")[0]) if cursor else 0


def build_response(body, status=200):
    return status, {"Content-Type": "application/json"}, json.dumps(body).encode()


class FakeStore(LoopbackServer):
    """Serves `reviews`, at most `page_size` on a page.

    `page_hooks` maps the number of a review page request, counted from 1, to a function. A result
    other than None replaces the response.
    """

    def __init__(self, clock):
        super().__init__(self._handle_request)
        self.clock = clock
        self.reviews = []
        self.page_size = 2
        self.page_hooks = {}
        self.page_request_count = 0
        self.empty_page_numbers = set()

    def _handle_request(self, request):
        url = urlsplit(request.path)
        request.headers = {name.lower(): value for name, value in request.headers.items()}
        return self.route_request(request, url.path, dict(parse_qsl(url.query)))

    def run_page_hook(self):
        self.page_request_count += 1
        hook = self.page_hooks.get(self.page_request_count)
        return hook and hook()

    def select_page(self, reviews, offset, limit):
        """Return the reviews of one page, and the next offset or None."""
        if self.page_request_count in self.empty_page_numbers:
            return [], offset
        end = offset + min(int(limit), self.page_size)
        return reviews[offset:end], end if end < len(reviews) else None

    def encode_cursor(self, offset):
        return f"{offset}/+{self.page_request_count}="

    def reject_credentials(self, request):
        """Return a 401 that echoes the credentials, as some gateways do."""
        return build_response({"error": {"code": 401, "headers": request.headers}}, 401)


class FakeGooglePlay(FakeStore):
    """The OAuth token endpoint, `reviews.list`, and the Console's bucket."""

    app, bucket = "com.example.shop", "pubsite_prod_123"

    def __init__(self, clock):
        super().__init__(clock)
        self.bucket_reviews = []
        self.scopes_by_token = {}
        self.issued_token_count = 0
        self.source = {"name": "android", "type": "google_play", "app": self.app}

    def build_credentials(self, label="valid"):
        return json.dumps(
            {
                "type": "service_account",
                "client_email": "reader@example.iam.gserviceaccount.com",
                "private_key": generate_key_pair("RS256", label)[0],
                "token_uri": f"{self.url}/token",
            }
        )

    def route_request(self, request, path, query):
        if path == "/token":
            return self._issue_token(dict(parse_qsl(request.body.decode())))
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in self.scopes_by_token:
            return self.reject_credentials(request)
        scope = "devstorage.read_only" if path.startswith("/storage/") else "androidpublisher"
        if f"https://www.googleapis.com/auth/{scope}" not in self.scopes_by_token[token]:
            return build_response({"error": {"status": "PERMISSION_DENIED"}}, 403)
        if path == f"/androidpublisher/v3/applications/{self.app}/reviews":
            return self.run_page_hook() or self._list_reviews(query)
        if path.startswith(bucket_path := f"/storage/v1/b/{self.bucket}/o"):
            return self._read_bucket(unquote(path.removeprefix(bucket_path)[1:]), query)
        return build_response({"error": {"status": "NOT_FOUND"}}, 404)

    def _issue_token(self, form):
        claims = verify_token(form["assertion"], "RS256")
        if not claims or form["grant_type"] != "urn:ietf:params:oauth:grant-type:jwt-bearer":
            return build_response({"error": "invalid_grant"}, 400)
        self.issued_token_count += 1
        token = f"access-token-{self.issued_token_count}"
        self.scopes_by_token[token] = claims["scope"].split()
        return build_response({"access_token": token, "expires_in": 3599})

    def _list_reviews(self, query):
        window_start = self.clock.now() - 7 * 86_400
        recent = [item for item in self.reviews if item.text and item.updated_at >= window_start]
        recent.sort(key=lambda review: -review.updated_at)
        page, next_offset = self.select_page(
            recent, decode_cursor(query.get("token")), query["maxResults"]
        )
        body = {"reviews": list(map(self._encode_review, page))} if page else {}
        if next_offset is not None:
            body["tokenPagination"] = {"nextPageToken": self.encode_cursor(next_offset)}
        return build_response(body)

    def _encode_review(self, review):
        comment = {
            "text": f"{review.title}\t{review.text}",
            "lastModified": {"seconds": str(int(review.updated_at)), "nanos": 5},
            "starRating": review.rating,
            "reviewerLanguage": "fr",
            "device": "klte",
            "appVersionName": "2.10",
        }
        comments = [{"userComment": comment}, {"developerComment": {"text": "Thank you"}}]
        return {"reviewId": review.id, "authorName": AUTHOR_NAME, "comments": comments}

    def _read_bucket(self, object_name, query):
        reports = {f"reviews/reviews_{self.app}_pro_202701.csv": []}
        for review in self.bucket_reviews:
            month = format_time(review.updated_at)[:7].replace("-", "")
            reports.setdefault(f"reviews/reviews_{self.app}_{month}.csv", []).append(review)
        if object_name and query["alt"] == "media":
            data = gzip.compress(self.build_export(reports[object_name]))
            return 200, {"Content-Encoding": "gzip"}, data
        names = sorted(name for name in reports if name.startswith(query["prefix"]))
        offset = int(query.get("pageToken", 0))
        body = {"items": [{"name": name} for name in names[offset : offset + 1]]}
        return build_response(
            body | ({"nextPageToken": str(offset + 1)} if names[offset + 1 :] else {})
        )

    def build_export(self, reviews):
        """Return `reviews` as a monthly report of the Play Console."""
        writer = csv.writer(output := io.StringIO())
        writer.writerow(PLAY_REPORT_COLUMNS)
        for review in reviews:
            times = [
                value
                for timestamp in (review.created_at, review.updated_at)
                for value in (format_time(timestamp), int(timestamp * 1000))
            ]
            link = f"https://play.example/details?reviewId={quote(review.id)}&corpus=PUBLIC_REVIEWS"
            content = [review.rating, review.title, review.text, "", "", "", review.text and link]
            writer.writerow([self.app, 210, "2.10", "fr", "klte", *times, *content])
        return output.getvalue().encode("utf-16")


class FakeAppStore(FakeStore):
    app = "1234567890"

    def __init__(self, clock):
        super().__init__(clock)
        self.link_origin = self.url
        self.source = {"name": "ios", "type": "app_store", "app": self.app}
        self.source |= {"key_id": "KEY123", "issuer_id": "issuer-1"}

    def build_credentials(self, label="valid"):
        return generate_key_pair("ES256", label)[0]

    def route_request(self, request, path, query):
        if not self._is_authorized(request.headers["authorization"].removeprefix("Bearer ")):
            return self.reject_credentials(request)
        if path != f"/v1/apps/{self.app}/customerReviews":
            return build_response({"errors": [{"code": "NOT_FOUND"}]}, 404)
        if response := self.run_page_hook():
            return response
        is_descending = query.get("sort") == "-createdDate"
        reviews = sorted(self.reviews, key=lambda review: review.created_at, reverse=is_descending)
        page, next_offset = self.select_page(
            reviews, decode_cursor(query.get("cursor")), query["limit"]
        )
        links = {"self": self.url + request.path}
        if next_offset is not None:
            next_query = urlencode(query | {"cursor": self.encode_cursor(next_offset)})
            links["next"] = f"{self.link_origin}{path}?{next_query}"
        return build_response({"data": list(map(self._encode_review, page)), "links": links})

    def _is_authorized(self, token):
        claims = verify_token(token, "ES256")
        return (
            claims
            and jwt.decode_header(token)["kid"] == "KEY123"
            and claims["aud"] == "appstoreconnect-v1"
            and (claims["iss"] == "issuer-1" if "iss" in claims else claims["sub"] == "user")
            and claims["iat"] <= self.clock.now() < claims["exp"] <= claims["iat"] + 1200
        )

    def _encode_review(self, review):
        attributes = {
            "rating": review.rating,
            "title": review.title,
            "body": review.text,
            "reviewerNickname": AUTHOR_NAME,
            "createdDate": format_time(review.created_at, -8),
            "territory": "FRA",
        }
        return {"type": "customerReviews", "id": review.id, "attributes": attributes}


class FakeTrustpilot(FakeStore):
    app = "example.com"

    def __init__(self, clock):
        super().__init__(clock)
        self.source = {"name": "web-shop", "type": "trustpilot", "app": self.app}

    def build_credentials(self, label="valid"):
        return f"trustpilot-key-{label}"

    def route_request(self, request, path, query):
        if request.headers.get("apikey") != self.build_credentials():
            return self.reject_credentials(request)
        if path == "/v1/business-units/find" and query["name"] == self.app:
            return build_response({"id": "unit1", "displayName": "Example"})
        if path != "/v1/business-units/unit1/reviews":
            return build_response({"message": "Not found"}, 404)
        if response := self.run_page_hook():
            return response
        is_descending = query.get("orderBy", "createdat.desc") == "createdat.desc"
        reviews = sorted(self.reviews, key=lambda review: review.created_at, reverse=is_descending)
        offset = (int(query.get("page", 1)) - 1) * self.page_size
        page, _ = self.select_page(reviews, offset, query["perPage"])
        return build_response({"reviews": list(map(self._encode_review, page))})

    def _encode_review(self, review):
        return {
            "id": review.id,
            "stars": review.rating,
            "title": review.title,
            "text": review.text,
            "language": "fr",
            "countryCode": "FR",
            "createdAt": format_time(review.created_at),
            "updatedAt": review.edited_at and format_time(review.edited_at),
            "consumer": {"id": "consumer1", "displayName": AUTHOR_NAME},
        }
